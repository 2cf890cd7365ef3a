import logo from "../logo.svg";
import { links } from "../routes";
import { signOut } from "../session";
import { toggleColorMode, useColorMode } from "../theme";
import { Icon } from "../ui/Icon";

export function TopBar({ section }: { section: string }) {
  const otherMode = useColorMode() === "dark" ? "light" : "dark";
  const themeLabel = `Switch to ${otherMode} mode`;
  return (
    <header className="top-bar">
      <a className="brand" href={links.runs()} aria-label="Edgewise">
        <img src={logo} alt="" width={24} height={24} />
        <span>Edgewise</span>
      </a>
      <nav className="grow" aria-label="Main">
        <a href={links.runs()} aria-current={section === "runs" && "page"}>Runs</a>
        <a href={links.workflows()} aria-current={["workflows", "new"].includes(section) && "page"}>Workflows</a>
      </nav>
      <button className="ghost icon" aria-label={themeLabel} title={themeLabel} onClick={toggleColorMode}>
        <Icon name={otherMode} />
      </button>
      <button className="ghost" onClick={() => signOut()}>Sign out</button>
    </header>
  );
}
