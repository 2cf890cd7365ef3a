import "./runs.css";
import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { api } from "../api";
import { POLL_MS, useWorkflows } from "../queries";
import { links, navigate } from "../routes";
import { RUN_STATUSES, type RunFilter } from "../types";
import { Empty, Unloaded } from "../ui/states";
import { useTitle } from "../ui/useTitle";
import { RunsTable } from "./RunsTable";

export function RunsPage({ filter }: { filter: RunFilter }) {
  useTitle("Runs");
  const page = useQuery({ queryKey: ["runs", filter], queryFn: () => api.runs(filter), refetchInterval: POLL_MS, placeholderData: keepPreviousData });
  const { executions: runs, next } = page.data ?? {};
  // A run's workflow may have been deleted, or never saved.
  const names = new Set([...(useWorkflows().data ?? []).map(({ name }) => name), ...(runs ?? []).map((run) => run.workflow), filter.workflow ?? ""]);
  const changed = (change: RunFilter) => links.runs({ ...filter, before: undefined, ...change });

  return (
    <div className="list-page stack">
      <header className="row run-filters">
        <h1 className="grow">Runs</h1>
        <select aria-label="Workflow" value={filter.workflow ?? ""} onChange={(event) => navigate(changed({ workflow: event.target.value }))}>
          <option value="">All workflows</option>
          {[...names].filter(Boolean).sort().map((name) => <option key={name} value={name}>{name}</option>)}
        </select>
        <select aria-label="Status" value={filter.status ?? ""} onChange={(event) => navigate(changed({ status: event.target.value }))}>
          <option value="">Any status</option>
          {RUN_STATUSES.map((status) => <option key={status}>{status}</option>)}
        </select>
      </header>
      <div className="panel" aria-busy={page.isPlaceholderData}>
        {!runs ? <Unloaded query={page} /> : runs.length ? <RunsTable runs={runs} /> : <NoRuns isFiltered={Object.values(filter).some(Boolean)} />}
      </div>
      <nav className="row" aria-label="Pages">
        {filter.before && <a className="button" href={changed({})}>Newest</a>}
        {next && <a className="button" href={changed({ before: next })}>Older</a>}
      </nav>
    </div>
  );
}

function NoRuns({ isFiltered }: { isFiltered: boolean }) {
  return isFiltered ? (
    <Empty title="No runs match">
      <a href={links.runs()}>Clear the filters</a>
    </Empty>
  ) : (
    <Empty title="No runs yet">
      <p>Runs appear here as they start.</p>
      <a className="button primary" href={links.workflows()}>Choose a workflow</a>
    </Empty>
  );
}
