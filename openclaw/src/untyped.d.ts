// OpenClaw publishes these modules without types. The tests run them for real.

declare module "openclaw/plugin-sdk/session-transcript-runtime" {
  interface Page {
    kind: "page";
    cursor: string;
    events: { event: import("./host.ts").HostEvent }[];
    hasMore: boolean;
    /** The size of the next event, if that alone is over `maxBytes`. */
    requiredBytes?: number;
  }

  export function readSessionTranscriptRawDelta(
    params: import("./host.ts").Target & { cursor?: string; maxBytes?: number },
  ): Promise<Page | { kind: "reset" | "missing" }>;
}

declare module "openclaw/plugin-sdk/agent-core" {
  export function estimateTokens(message: import("./host.ts").HostMessage): number;
}

declare module "openclaw/plugin-sdk/provider-model-shared" {
  type HostMessage = import("./host.ts").HostMessage;

  export function sanitizeGoogleGeminiReplayHistory(context: { messages: HostMessage[] }): HostMessage[];
}

declare module "openclaw/plugin-sdk/agent-sessions" {
  type HostEvent = import("./host.ts").HostEvent;
  type HostMessage = import("./host.ts").HostMessage;

  export class SessionManager {
    static fromEntries(events: HostEvent[]): SessionManager;
    static open(target: import("./host.ts").Target): SessionManager;
    getBranch(): HostEvent[];
    appendMessage(message: HostMessage): string;
    buildSessionContext(): { messages: HostMessage[] };
    appendCustomEntry(customType: string, data: unknown): string;
    appendCustomMessageEntry(customType: string, content: string, display: boolean): string;
    appendCompaction(summary: string, firstKeptEntryId: string, tokensBefore: number): string;
    appendResetBoundary(reason: string, firstKeptEntryId?: string): string;
    appendLeafControl(leaf: { targetId: string; appendParentId: string }): unknown;
    branch(from: string): void;
  }

  export function buildSessionContext(events: HostEvent[]): { messages: HostMessage[] };
}
