// Calls the server. The types admit only what the public description of the API has.
import type { paths } from "../model/openapi";
import type { Problem, Session } from "../model/types";
import { Observable } from "./observable";

type Method = "get" | "post" | "put" | "patch" | "delete";
type Present<T> = [NonNullable<T>] extends [never] ? unknown : NonNullable<T>;
type Json<T> = T extends { content: { "application/json": infer Document } } ? Document : never;

export type Route<M extends Method> = {
  [P in keyof paths]: paths[P][M] extends { responses: unknown } ? P : never;
}[keyof paths];

/** The parameters of the path and of the query, together. */
export type Input<M extends Method, P extends keyof paths> = paths[P][M] extends {
  parameters: { path?: infer Path; query?: infer Query };
}
  ? Present<Path> & Present<Query> & object
  : never;

type Body<M extends Method, P extends keyof paths> = paths[P][M] extends { requestBody?: infer B }
  ? Json<B>
  : never;

export type Answer<M extends Method, P extends keyof paths> = paths[P][M] extends {
  responses: infer Responses;
}
  ? Json<Responses[keyof Responses & (200 | 201 | 202)]>
  : never;

/** Where the UI is served, which is "/" unless a proxy adds a prefix. */
export const ROOT = new URL(document.baseURI);

/** Null until the server has said who is signed in. */
export const session = new Observable<Session | null>(null);

export class ApiError extends Error {
  /** 0 if the server was not reached. */
  readonly status: number;
  readonly problem: Partial<Problem>;

  constructor(status: number, problem: Partial<Problem>) {
    super(problem.detail ?? `the server answered ${status}`);
    this.status = status;
    this.problem = problem;
  }
}

/** Whether to try again could help. */
export const mayPass = (error: unknown): boolean =>
  error instanceof ApiError && (error.status === 0 || error.status === 429 || error.status >= 500);

export const messageOf = (error: unknown): string =>
  error instanceof Error ? error.message : String(error);

const unreachable = (): ApiError =>
  new ApiError(0, { detail: "the server cannot be reached; check that it is running" });

export function apiUrl<M extends Method, P extends Route<M>>(
  _method: M,
  route: P,
  input: Input<M, P>,
): string {
  const given = Object.entries(input) as [string, string | number | undefined][];
  const rest = new Map(given.flatMap(([key, value]) => (value ? [[key, String(value)]] : [])));
  const path = route.replace(/\{(\w+)\}/g, (_, key: string) => {
    const value = rest.get(key) ?? "";
    rest.delete(key);
    return encodeURIComponent(value);
  });
  const url = new URL(`.${path}`, ROOT);
  url.search = new URLSearchParams([...rest]).toString();
  return url.href;
}

/** A proxy's own errors are not JSON. */
function interpret(status: number, type: string | null, text: string): unknown {
  const document: unknown = type?.includes("json") ? JSON.parse(text) : null;
  if (status < 300 && document) return document;
  if (status === 401 && session.value?.name) session.value = { name: null, role: null, may: [] };
  throw new ApiError(status, document ?? {});
}

export async function fetchJson(url: string, init: RequestInit): Promise<unknown> {
  let response: Response, text: string;
  try {
    response = await fetch(url, init);
    text = await response.text();
  } catch {
    throw unreachable();
  }
  return interpret(response.status, response.headers.get("Content-Type"), text);
}

export function get<P extends Route<"get">>(
  route: P,
  input: Input<"get", P>,
  signal?: AbortSignal,
): Promise<Answer<"get", P>> {
  return fetchJson(apiUrl("get", route, input), { signal }) as Promise<Answer<"get", P>>;
}

export function send<M extends Method, P extends Route<M>>(
  method: M,
  route: P,
  input: Input<M, P>,
  body?: Body<M, P>,
): Promise<Answer<M, P>> {
  return fetchJson(apiUrl(method, route, input), {
    method: method.toUpperCase(),
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(body),
  }) as Promise<Answer<M, P>>;
}

/** Posts a file. `fetch` cannot tell how much of it has gone. */
export async function sendFile<P extends Route<"post">>(
  route: P,
  input: Input<"post", P>,
  file: File,
  onProgress: (share: number) => void,
): Promise<Answer<"post", P>> {
  const request = new XMLHttpRequest();
  await new Promise((resolve, reject) => {
    request.open("POST", apiUrl("post", route, input));
    request.setRequestHeader("Content-Type", "application/octet-stream");
    request.upload.onprogress = ({ loaded, total }) => onProgress(loaded / total);
    request.onload = resolve;
    request.onerror = () => reject(unreachable());
    request.send(file);
  });
  const type = request.getResponseHeader("Content-Type");
  return interpret(request.status, type, request.responseText) as Answer<"post", P>;
}
