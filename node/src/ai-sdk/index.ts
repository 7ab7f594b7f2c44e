export { Conversation } from "./conversation.ts";
export type { ConversationOptions } from "./options.ts";
