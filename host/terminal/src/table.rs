//! Rows in aligned columns.

pub use console::Alignment as Align;

/// A very wide cell is not cut, and pushes only its own row out.
pub struct Table<'a, T> {
    items: &'a [T],
    /// The heading first.
    lines: Vec<String>,
}

impl<'a, T> Table<'a, T> {
    pub fn of(items: &'a [T]) -> Self {
        Self { items, lines: vec![String::new(); items.len() + 1] }
    }

    /// A column without any cell is left out.
    pub fn column(
        mut self,
        heading: &str,
        align: Align,
        cell: impl Fn(&T) -> Option<String>,
    ) -> Self {
        const MAX_WIDTH: usize = 60;
        let cells: Vec<_> = self.items.iter().map(cell).collect();
        if cells.iter().all(Option::is_none) {
            return self;
        }
        let cells =
            [heading].into_iter().chain(cells.iter().map(|it| it.as_deref().unwrap_or_default()));
        let widths = cells.clone().map(console::measure_text_width);
        let width = widths.filter(|&width| width <= MAX_WIDTH).max().unwrap_or(0);
        for (line, cell) in self.lines.iter_mut().zip(cells) {
            line.extend([&*console::pad_str(cell, width, align, None), "  "]);
        }
        self
    }

    pub fn text(self) -> String {
        self.lines.iter().flat_map(|line| [line.trim_end(), "\n"]).collect()
    }
}
