// Questions to the server that the session's model is on. No other address is ever asked.

export type RequestHeaders = Record<string, string>;

export interface Answer {
  isOk: boolean;
  headers: Headers;
  /** It is undefined unless the answer is JSON. */
  body: unknown;
}

/** It returns undefined if no answer has come by the time of the `signal`. With a `body`, the question is a POST. */
export type Ask = (path: string, signal: AbortSignal, body?: unknown) => Promise<Answer | undefined>;

/** llama.cpp and Ollama answer questions beside their `/v1` API. */
export function findRoot(baseUrl: string): string {
  return baseUrl.replace(/(\/v1)?\/*$/, "");
}

export function connect(baseUrl: string, readHeaders: (signal: AbortSignal) => Promise<RequestHeaders>): Ask {
  return async (path, signal, body) => {
    try {
      const headers = new Headers(await readHeaders(signal));
      if (body !== undefined) headers.set("content-type", "application/json");
      const response = await fetch(`${findRoot(baseUrl)}/${path}`, {
        method: body === undefined ? "GET" : "POST",
        headers,
        body: JSON.stringify(body),
        signal,
        // A redirect would take the user's credentials to another address.
        redirect: "manual",
      });
      // A proxy answers so while the server is down, which says nothing of what that server is.
      const isDown = response.status >= 500;
      const json = await response.json().catch(() => undefined);
      if (isDown || signal.aborted) return undefined;
      return { isOk: response.ok, headers: response.headers, body: json };
    } catch {
      return undefined;
    }
  };
}

/** A job uses this fetch. Without it a llama.cpp router would load the model, and might unload another client's. */
export const fetchWithoutLoading: typeof fetch = (address, init) => {
  const url = new URL(String(address));
  url.searchParams.set("autoload", "false");
  return fetch(url, init);
};
