// Requests to `turnstore serve`.

import http from "node:http";
import https from "node:https";
import { errorText, hasCode, TurnstoreError } from "../errors.ts";
import { decode, type Json, type Transport } from "./wire.ts";

/** Options for a store behind `turnstore serve`. */
export interface RemoteOptions {
  /** The bearer token. By default, the tokens come from `TURNSTORE_TOKEN` and `TURNSTORE_ADMIN_TOKEN`. */
  token?: string;
  /** The milliseconds without data after which a request times out. The default is 60,000. */
  timeoutMs?: number;
}

/** A larger body waits for the server's consent. Its refusal would otherwise look like a broken line. */
const ASK_FIRST_BYTES = 256 * 1024;
/** Some proxies never give that consent. */
const CONSENT_MS = 1000;

function endpoint(location: string): URL {
  const url = URL.canParse(location) ? new URL(location) : undefined;
  if (
    !url ||
    !/^https?:$/.test(url.protocol) ||
    url.username ||
    url.password ||
    url.search ||
    url.hash ||
    url.port === "0"
  ) {
    // It is not quoted, since it may hold a password.
    throw new TurnstoreError(
      "bad_settings",
      "the server's URL must be http://HOST:PORT or https://HOST:PORT",
    );
  }
  url.pathname = url.pathname.replace(/\/*$/, "/v1/requests");
  return url;
}

/** The tokens to try, with the runtime's before the administrator's. */
function tokens(token?: string): string[] {
  const { TURNSTORE_TOKEN, TURNSTORE_ADMIN_TOKEN } = process.env;
  const found = token === undefined ? { TURNSTORE_TOKEN, TURNSTORE_ADMIN_TOKEN } : { token };
  return Object.entries(found).flatMap(([name, text]) => {
    // As the server does, since a file of secrets leaves a line ending.
    const trimmed: string = text?.trim() ?? "";
    if (/^[!-~]*$/.test(trimmed)) return trimmed || [];
    throw new TurnstoreError("bad_settings", `${name}: it must be visible ASCII characters, with no spaces`);
  });
}

export class Remote implements Transport {
  readonly isConcurrent = true;
  readonly #url: URL;
  readonly #tokens: string[];
  readonly #timeout: number;
  readonly #agent: http.Agent;

  constructor(location: string, { token, timeoutMs = 60_000 }: RemoteOptions) {
    if (!(timeoutMs > 0 && timeoutMs < 2 ** 31)) {
      throw new TurnstoreError("bad_settings", `timeoutMs: ${timeoutMs} is not from 1 to ${2 ** 31 - 1}`);
    }
    this.#url = endpoint(location);
    this.#tokens = tokens(token);
    this.#timeout = timeoutMs;
    // The server closes a connection that has been idle for a minute.
    this.#agent = new (this.#url.protocol === "https:" ? https : http).Agent({
      keepAlive: true,
      timeout: 30_000,
    });
  }

  async send(request: string): Promise<Json> {
    const [body, [least, most]] = [Buffer.from(request), this.#tokens];
    try {
      return await this.#post(body, least);
    } catch (error) {
      // The server says which requests take the administrator's token.
      if (most === undefined || !hasCode(error, "forbidden")) throw error;
      return await this.#post(body, most);
    }
  }

  async close(): Promise<void> {
    this.#agent.destroy();
  }

  async #post(body: Buffer, token?: string): Promise<Json> {
    const { status, chunks } = await this.#exchange(body, token).catch((cause) => {
      throw new TurnstoreError(
        "unreachable",
        `no reply from ${this.#url}: ${cause.code ?? errorText(cause)}`,
        { cause },
      );
    });
    const reply = decode(chunks);
    if (reply) return reply;
    throw new TurnstoreError("unreachable", `${this.#url} answered ${status}, but not as turnstore does`);
  }

  async #exchange(body: Buffer, token?: string): Promise<{ status?: number; chunks: Buffer[] }> {
    const asksFirst = body.length > ASK_FIRST_BYTES;
    const headers = {
      "content-type": "application/json",
      "content-length": body.length,
      ...(token && { authorization: `Bearer ${token}` }),
      ...(asksFirst && { expect: "100-continue" }),
    };
    const options = { method: "POST", headers, agent: this.#agent, timeout: this.#timeout };
    const post = (this.#url.protocol === "https:" ? https : http).request(this.#url, options);
    const sendBody = () => post.writableEnded || post.end(body);
    const patience = asksFirst ? setTimeout(sendBody, CONSENT_MS) : void sendBody();
    post.on("continue", sendBody);
    post.on("timeout", () => post.destroy(new Error(`it was silent for ${this.#timeout} ms`)));
    const response = await new Promise<http.IncomingMessage>((resolve, reject) => {
      post.on("response", resolve).on("error", reject);
    }).finally(() => clearTimeout(patience));
    const chunks: Buffer[] = await response.toArray();
    if (!post.writableEnded) post.destroy();
    return { status: response.statusCode, chunks };
  }
}
