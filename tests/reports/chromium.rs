//! Headless Chromium, driven through the DevTools protocol on a pair of pipes.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use serde_json::{Value, json};
use tempfile::TempDir;

const PATIENCE: Duration = Duration::from_secs(180);
/// Chromium reads commands from descriptor 3, and answers on 4.
const LAUNCHER: &str = r#"exec "$0" "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1"#;
const FLAGS: [&str; 8] = [
    "--headless",
    "--remote-debugging-pipe",
    // Containers have no sandbox to give, and the browser opens only the test's own files.
    "--no-sandbox",
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--disable-background-networking",
    "--disable-component-update",
    "--host-resolver-rules=MAP * ~NOTFOUND",
];

/// One tab of a browser of its own.
pub(crate) struct Tab {
    browser: Child,
    messages: Receiver<Value>,
    events: Vec<Value>,
    session: Option<Value>,
    calls: u64,
    _profile: TempDir,
}

impl Tab {
    /// `None`, with a loud message, where there is no browser and this is not CI.
    pub(crate) fn start() -> Option<Self> {
        let names = ["chromium", "chromium-browser", "google-chrome"].map(String::from);
        let works = |name: &String| {
            Command::new(name)
                .arg("--version")
                .output()
                .is_ok_and(|o| o.status.success())
        };
        let Some(program) = std::env::var("TLSPROF_CHROMIUM")
            .ok()
            .or_else(|| names.into_iter().find(works))
        else {
            crate::support::cannot_run("a browser test needs Chromium, or TLSPROF_CHROMIUM");
            return None;
        };
        let profile = TempDir::new().unwrap();
        let mut command = Command::new("sh");
        command
            .args(["-c", LAUNCHER, &program])
            .args(FLAGS)
            .arg(format!("--user-data-dir={}", profile.path().display()));
        let mut browser = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let answers = BufReader::new(browser.stdout.take().unwrap())
            .split(0)
            .map_while(Result::ok);
        let (sender, messages) = mpsc::channel();
        std::thread::spawn(move || {
            answers
                .map(|bytes| serde_json::from_slice(&bytes).unwrap())
                .try_for_each(|m| sender.send(m))
        });
        let mut tab = Self {
            browser,
            messages,
            events: Vec::new(),
            session: None,
            calls: 0,
            _profile: profile,
        };
        let target = tab.call("Target.createTarget", json!({"url": "about:blank"}));
        let attached = tab.call(
            "Target.attachToTarget",
            json!({"targetId": target["targetId"], "flatten": true}),
        );
        tab.session = Some(attached["sessionId"].clone());
        for domain in ["Page", "Runtime", "Log", "Network"] {
            tab.call(&format!("{domain}.enable"), json!({}));
        }
        tab.call("Page.setLifecycleEventsEnabled", json!({"enabled": true}));
        tab.call(
            "Emulation.setFocusEmulationEnabled",
            json!({"enabled": true}),
        );
        Some(tab)
    }

    pub(crate) fn call(&mut self, method: &str, parameters: Value) -> Value {
        let answer = self.ask(method, parameters);
        assert!(answer["error"].is_null(), "{method}: {answer}");
        answer["result"].clone()
    }

    fn ask(&mut self, method: &str, parameters: Value) -> Value {
        self.calls += 1;
        let mut request = json!({"id": self.calls, "method": method, "params": parameters});
        if let Some(session) = &self.session {
            request["sessionId"] = session.clone();
        }
        write!(self.browser.stdin.as_mut().unwrap(), "{request}\0").unwrap();
        loop {
            let message = self.next_message();
            if message["id"] == self.calls {
                return message;
            }
            self.events.push(message);
        }
    }

    fn next_message(&self) -> Value {
        self.messages
            .recv_timeout(PATIENCE)
            .expect("Chromium stopped answering")
    }

    pub(crate) fn open(&mut self, page: &Path) {
        self.events.clear();
        let load = self.call(
            "Page.navigate",
            json!({"url": format!("file://{}", page.display())}),
        );
        let is_loaded = |e: &Value| {
            e["params"]["name"] == "load" && e["params"]["loaderId"] == load["loaderId"]
        };
        while !self.events.iter().any(is_loaded) {
            self.events.push(self.next_message());
        }
    }

    pub(crate) fn eval(&mut self, script: &str) -> Value {
        let parameters = json!({"expression": script, "returnByValue": true, "awaitPromise": true});
        let result = self.call("Runtime.evaluate", parameters);
        assert!(result["exceptionDetails"].is_null(), "{script}: {result}");
        result["result"]["value"].clone()
    }

    /// Whether a condition is true. While a page is being left, it is not.
    pub(crate) fn holds(&mut self, condition: &str) -> bool {
        let answer = self.ask("Runtime.evaluate", json!({"expression": condition}));
        answer["result"]["result"]["value"] == true
    }

    /// Clicks with the mouse, so that a covered or hidden element is not hit.
    pub(crate) fn click(&mut self, selector: &str) {
        let at = self.eval(&format!(
            "{{ const node = document.querySelector({selector:?});
                node.scrollIntoView({{block: 'center'}});
                const box = node.getBoundingClientRect();
                [box.x + box.width / 2, box.y + box.height / 2] }}"
        ));
        for kind in ["mousePressed", "mouseReleased"] {
            self.call(
                "Input.dispatchMouseEvent",
                json!({"type": kind, "x": at[0], "y": at[1], "button": "left", "clickCount": 1}),
            );
        }
    }

    /// Presses Enter, Tab or Escape.
    pub(crate) fn press(&mut self, key: &str) {
        let (code, text) = match key {
            "Enter" => (13, "\r"),
            "Tab" => (9, ""),
            _ => (27, ""),
        };
        for kind in ["keyDown", "keyUp"] {
            self.call(
                "Input.dispatchKeyEvent",
                json!({"type": kind, "key": key, "windowsVirtualKeyCode": code, "text": text}),
            );
        }
    }

    /// Console messages, exceptions, and requests for anything but the page, since it opened.
    pub(crate) fn complaints(&self) -> Vec<&Value> {
        let is_complaint = |event: &&Value| match event["method"].as_str() {
            Some("Runtime.exceptionThrown" | "Runtime.consoleAPICalled" | "Log.entryAdded") => true,
            Some("Network.requestWillBeSent") => {
                let url = event["params"]["request"]["url"].as_str().unwrap();
                !url.ends_with("/report.html") && url != "data:,"
            }
            _ => false,
        };
        self.events.iter().filter(is_complaint).collect()
    }
}

impl Drop for Tab {
    fn drop(&mut self) {
        // Chromium quits, with all its children, when its pipe closes.
        drop(self.browser.stdin.take());
        while self.messages.recv_timeout(Duration::from_secs(20)).is_ok() {}
        let _ = self.browser.kill();
        let _ = self.browser.wait();
    }
}
