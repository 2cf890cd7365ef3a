import "./shell.css";
import "../ui/ui.css";
import { Suspense, useSyncExternalStore } from "react";
import { parseRoute } from "../routes";
import { session } from "../session";
import { Loading } from "../ui/states";
import { CrashBoundary } from "./CrashBoundary";
import { OutageBanner } from "./OutageBanner";
import { Page } from "./Page";
import { SignIn } from "./SignIn";
import { TopBar } from "./TopBar";

function onHashChange(listener: () => void) {
  addEventListener("hashchange", listener);
  return () => removeEventListener("hashchange", listener);
}

export function App() {
  const { token } = session.useValue();
  const route = parseRoute(useSyncExternalStore(onHashChange, () => location.hash));
  if (!token) return <SignIn />;
  return (
    <div className="app" key={token}>
      <TopBar section={route.segments[0] ?? "runs"} />
      <OutageBanner />
      <main>
        {/* The key gives each page a fresh state. */}
        <CrashBoundary key={route.segments.join("/")}>
          <Suspense fallback={<Loading />}>
            <Page {...route} />
          </Suspense>
        </CrashBoundary>
      </main>
    </div>
  );
}
