import type { Calls, Reply, Request } from "./types";

/** The page's end of the worker. */
export class Engine {
  readonly #worker = new Worker(new URL("./worker.ts", import.meta.url), { type: "module" });
  readonly #waiting = new Map<number, (reply: Reply) => void>();
  #nextId = 0;
  #failure?: string;

  constructor() {
    this.#worker.onmessage = ({ data }: MessageEvent<Reply>) => this.#settle(data);
    this.#worker.onerror = () => {
      this.#failure = "the engine could not be started; reload the page";
      for (const id of this.#waiting.keys()) this.#settle({ id, error: this.#failure });
    };
  }

  async call<Name extends keyof Calls>(
    name: Name,
    ...parameters: Parameters<Calls[Name]>
  ): Promise<ReturnType<Calls[Name]>> {
    if (this.#failure) throw new Error(this.#failure);
    const id = this.#nextId++;
    this.#worker.postMessage({ id, name, parameters } satisfies Request);
    const reply = await new Promise<Reply>((resolve) => this.#waiting.set(id, resolve));
    if (reply.error !== undefined) throw new Error(reply.error);
    return reply.value as ReturnType<Calls[Name]>;
  }

  #settle(reply: Reply): void {
    this.#waiting.get(reply.id)?.(reply);
    this.#waiting.delete(reply.id);
  }
}
