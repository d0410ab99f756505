import { showLinkedCard } from "./away.js";
import "./digest.js";
import "./forms.js";
import "./keys.js";
import "./map.js";
import { connect, shown } from "./live.js";
import { hasToken } from "./session.js";
import { coolAll, markNew } from "./steady.js";

// A browser can keep the cookie and lose the token. No button would work then.
if (!hasToken()) location.replace(`/signin?next=${encodeURIComponent(location.pathname + location.search + location.hash)}`);
shown();
if (!location.hash) document.querySelector(".entries > [aria-current]")?.scrollIntoView({ block: "center" });
document.querySelectorAll("[data-version]").forEach(markNew);
coolAll();
showLinkedCard();
connect();
