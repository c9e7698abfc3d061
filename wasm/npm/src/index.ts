export type { CachePolicyOptions, Freshness, Lifetime, Offer } from "./cache-policy";
export { CachePolicy } from "./cache-policy";
export type { Added, Item, Key, Options } from "./top-k";
export { TopK } from "./top-k";
