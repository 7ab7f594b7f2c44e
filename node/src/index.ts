export { type ErrorCode, TurnstoreError } from "./errors.ts";
export { filterStream, filterText, ReplyFilter } from "./filter.ts";
export {
  type Answer,
  Housekeeper,
  type HousekeeperOptions,
  type Model,
  type RunOptions,
} from "./housekeeper.ts";
export { type RecallTool, recallTool } from "./recall.ts";
export type { Session } from "./session.ts";
export { Store, type StoreOptions } from "./store.ts";
export type * from "./types.ts";
