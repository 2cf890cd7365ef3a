import { serve } from "../node/serve.ts";
import { app } from "./app.ts";

serve(app);
