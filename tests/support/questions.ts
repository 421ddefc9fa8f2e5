// A question is what a client asks a server about itself. It never reaches the model.

export interface Question {
  path: string;
  query: URLSearchParams;
  headers: Headers;
  /** It is empty for a GET. */
  body: string;
}

/** A program answers questions, and its state follows from the requests that it gets. */
export interface Program {
  /** It returns nothing for a path that the program does not have. */
  answer(question: Question): Response | undefined;
  /** It is told of each request, before the cache is. */
  begin(model: string): void;
  /** It loses the cache, as an idle program does when it unloads its model. */
  sleep(): void;
  restart(): void;
}

const POSTED_QUESTIONS = ["/apply-template", "/api/generate", "/api/show"];

export function isQuestion({ method, url }: Request): boolean {
  return method === "GET" || POSTED_QUESTIONS.includes(new URL(url).pathname);
}

export async function readQuestion(http: Request): Promise<Question> {
  const { pathname, searchParams } = new URL(http.url);
  return { path: pathname, query: searchParams, headers: http.headers, body: await http.text() };
}
