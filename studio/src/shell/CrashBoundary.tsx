import { Component, type ReactNode } from "react";
import { Empty } from "../ui/states";

/** Also catches the editor's script having gone, as it has after an upgrade of the server. */
export class CrashBoundary extends Component<{ children: ReactNode }, { error?: Error }> {
  state: { error?: Error } = {};

  static getDerivedStateFromError(error: Error) {
    return { error };
  }

  render() {
    if (!this.state.error) return this.props.children;
    return (
      <Empty title="This page cannot be shown">
        <p role="alert">{this.state.error.message}</p>
        <button onClick={() => location.reload()}>Reload</button>
      </Empty>
    );
  }
}
