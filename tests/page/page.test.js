// Drives the pages that test_page.py wrote into the current folder, in the browser that the
// variable BROWSER names.

import "./address.js";
import "./calls.js";
import "./comparing.js";
import "./layout.js";
import "./notes.js";
import "./parity.js";
import "./profile.js";
import "./search.js";
import "./source.js";
