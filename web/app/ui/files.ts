/** Hands the viewer a file, named after a moment in UTC. */
export function save(content: BlobPart, atMs: number, extension: string): void {
  const link = document.createElement("a");
  const stamp = new Date(atMs).toISOString().replace(/[-:]|\.\d+/g, "");
  link.download = `thumbup-${stamp}.${extension}`;
  link.href = URL.createObjectURL(new Blob([content]));
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}
