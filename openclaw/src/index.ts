/** The plugin's entry. OpenClaw also runs it only to look at the plugin, so it opens nothing. */

import { resolve } from "node:path";
import { definePluginEntry, type OpenClawPluginApi } from "openclaw/plugin-sdk/plugin-entry";
import { resolveStateDir } from "openclaw/plugin-sdk/state-paths";
import { Archive } from "./archive.ts";
import { Engine, ID } from "./engine.ts";
import type { Warn } from "./host.ts";
import { DEFINITION, recallFor } from "./recall.ts";

/** What `configSchema` in openclaw.plugin.json allows. */
interface Settings {
  store?: string;
  token?: string;
  settings?: string[];
}

function isServer(location: string): boolean {
  return /^https?:\/\//i.test(location);
}

/** The gateway's working directory is not the user's choice, so paths start at OpenClaw's own folder. */
function placed(path: string): string {
  return path.startsWith("~/") ? path : resolve(resolveStateDir(), path);
}

function archiveOf(api: OpenClawPluginApi, onWarning: Warn): Archive {
  const { store: given = "turnstore", token, settings = [] } = (api.pluginConfig ?? {}) as Settings;
  const store = given.trim();
  const config = settings.map(placed);
  if (isServer(store)) return new Archive(store, { token, config, onWarning, retries: 2 });
  const defaults = resolve(api.rootDir ?? resolve(import.meta.dirname, ".."), "settings.json5");
  const location = /^[a-z][\w+.-]*:\/\//i.test(store) ? store : placed(store);
  return new Archive(location, { config: [defaults, ...config], onWarning, retries: 2 });
}

export default definePluginEntry({
  id: ID,
  name: "turnstore",
  description: "Records every turn, compacts the context, and lets the model recall what was summarised.",
  register(api) {
    const warn = (text: string) => api.logger.warn(`turnstore: ${text}`);
    const archive = archiveOf(api, warn);
    api.registerContextEngine(ID, ({ config }) => new Engine(archive, config ?? api.config, warn));
    api.registerTool(
      (context) => {
        const isChosen = (context.config ?? api.config).plugins?.slots?.contextEngine === ID;
        return isChosen ? recallFor(archive, context) : null;
      },
      { name: DEFINITION.name },
    );
    api.registerService({ id: ID, start() {}, stop: () => archive.close() });
  },
});
