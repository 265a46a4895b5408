// Calls between the page and a worker.

type Offer<Calls> = Record<keyof Calls, (...parameters: never[]) => unknown>;

interface Request {
  id: number;
  name: string;
  parameters: unknown[];
}

interface Reply {
  id: number;
  value?: unknown;
  error?: string;
}

/** The page's end. */
export class Remote<Calls extends Offer<Calls>> {
  readonly #worker: Worker;
  readonly #waiting = new Map<number, (reply: Reply) => void>();
  #nextId = 0;
  #failure?: string;

  constructor(worker: Worker) {
    this.#worker = worker;
    worker.onmessage = ({ data }: MessageEvent<Reply>) => this.#settle(data);
    worker.onerror = () => this.stop("a part of the page could not be started; reload it");
  }

  async call<Name extends keyof Calls & string>(
    name: Name,
    ...parameters: Parameters<Calls[Name]>
  ): Promise<Awaited<ReturnType<Calls[Name]>>> {
    if (this.#failure) throw new Error(this.#failure);
    const id = this.#nextId++;
    this.#worker.postMessage({ id, name, parameters } satisfies Request);
    const reply = await new Promise<Reply>((resolve) => this.#waiting.set(id, resolve));
    if (reply.error !== undefined) throw new Error(reply.error);
    return reply.value as Awaited<ReturnType<Calls[Name]>>;
  }

  /** Ends the worker. Calls that wait, and later ones, fail. */
  stop(reason = "it was stopped"): void {
    this.#worker.terminate();
    this.#failure = reason;
    for (const id of this.#waiting.keys()) this.#settle({ id, error: reason });
  }

  #settle(reply: Reply): void {
    this.#waiting.get(reply.id)?.(reply);
    this.#waiting.delete(reply.id);
  }
}

/** The worker's end. It answers one call at a time. `explain` words a failure. */
export function serve<Calls extends Offer<Calls>>(
  offer: () => Calls | Promise<Calls>,
  explain: (error: unknown) => string,
): void {
  const answer = async ({ id, name, parameters }: Request): Promise<Reply> => {
    try {
      const calls = await offer();
      return { id, value: await calls[name as keyof Calls](...(parameters as never[])) };
    } catch (error) {
      return { id, error: explain(error) };
    }
  };
  let previous = Promise.resolve();
  onmessage = ({ data }: MessageEvent<Request>) => {
    previous = previous.then(async () => postMessage(await answer(data)));
  };
}
