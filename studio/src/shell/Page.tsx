import { lazy } from "react";
import { links, type parseRoute } from "../routes";
import { RunPage } from "../runs/RunPage";
import { RunsPage } from "../runs/RunsPage";
import { Empty } from "../ui/states";
import { WorkflowPage } from "../workflows/WorkflowPage";
import { WorkflowsPage } from "../workflows/WorkflowsPage";

const EditorPage = lazy(() => import("../editor/EditorPage"));

export function Page({ segments: [section = "runs", name, action], query }: ReturnType<typeof parseRoute>) {
  const option = (key: string) => query.get(key) ?? undefined;
  if (section === "runs" && name) return <RunPage id={name} />;
  if (section === "runs") return <RunsPage filter={{ status: option("status"), workflow: option("workflow"), before: option("before") }} />;
  if (section === "workflows" && name && action === "edit") return <EditorPage name={name} />;
  if (section === "workflows" && name) return <WorkflowPage name={name} version={Number(option("version")) || undefined} />;
  if (section === "workflows") return <WorkflowsPage />;
  if (section === "new") return <EditorPage />;
  return (
    <Empty title="There is no such page">
      <a href={links.runs()}>Go to the runs</a>
    </Empty>
  );
}
