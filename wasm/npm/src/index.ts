export type { CachePolicyOptions, Freshness, Lifetime, Offer } from "./cache-policy";
export { CachePolicy } from "./cache-policy";
export type { LoadContext, Loader, ManyLoader, Source, Stats } from "./hot-cache";
export { HotCache } from "./hot-cache";
export type { HotCacheOptions } from "./hot-cache-options";
export type { Key } from "./key";
export type { Added, Item, Options } from "./top-k";
export { TopK } from "./top-k";
