// Follows a bulk action, which the server carries out.
import { call, element, paragraph, path } from "./page.js";

const POLL_MS = 400;

/** Calls `show` with the job as it goes on, until it has ended or `show` returns false. Returns its last state. */
export async function followJob(job, show) {
  while (show(job) !== false && !job.endedAt) {
    await new Promise((resolve) => setTimeout(resolve, POLL_MS));
    job = await call("GET", path("api", "jobs", job.id)).catch(() => job); // the job outlasts a restart of the server
  }
  return job;
}

export function describeJob({ summary, reasons }) {
  const commonest = Object.entries(reasons).sort((one, other) => other[1] - one[1]).slice(0, 5);
  return [element("strong", summary), ...commonest.map(([reason, number]) => paragraph(`${number} × ${reason}`, "muted"))];
}
