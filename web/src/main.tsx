import { render } from "preact";
import { Workspace } from "./model/workspace";
import { App } from "./ui/App";
import "./styles/base.css";
import "./styles/code.css";
import "./styles/charts.css";

const workspace = new Workspace();
void workspace.addExample();
render(<App workspace={workspace} />, document.body);
