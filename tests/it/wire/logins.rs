//! OAuth, against an authority on loopback and a browser that only follows redirects.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use super::rig::{BINARY, Ran, Rig, assert_has, said};

fn log_in(rig: &Rig, url: &[String]) {
    let script = "import sys, urllib.request\nurllib.request.urlopen(sys.argv[-1])\n";
    std::fs::write(rig.path("browser.py"), script).unwrap();
    std::fs::write(rig.path("browser"), "#!/bin/sh\nexec python3 browser.py \"$@\"\n").unwrap();
    std::fs::set_permissions(rig.path("browser"), std::fs::Permissions::from_mode(0o700)).unwrap();
    Ran::of(rig.program(BINARY).env("BROWSER", rig.path("browser")).arg("login").args(url), "").exits(0);
}

#[test]
fn a_token_that_expires_is_refreshed_and_kept_private_until_logout() {
    let rig = Rig::new();
    let (_server, url) = rig.mock_on_http(&["-oauth"]);
    assert_has(&rig.run(&["call", "get_odd"], &url).exits(1).err, "sightline login");
    log_in(&rig, &url);
    rig.run(&["call", "get_odd"], &url).exits(0);
    std::fs::remove_file(rig.path("valid")).unwrap();
    rig.run(&["call", "get_odd"], &url).exits(0);
    assert_eq!(std::fs::read_to_string(rig.path("grants")).unwrap(), "authorization_code\nrefresh_token\n");

    let holders = Ran::of(rig.program("grep").args(["-rl", "hush-", "state"]), "").out;
    assert!(holders.starts_with("state/tokens/") && holders.lines().count() == 1, "{holders}");
    assert_eq!(rig.path(holders.trim()).metadata().unwrap().permissions().mode() & 0o077, 0);
    rig.run(&["logout"], &url).exits(0);
    assert_has(&rig.run(&["call", "get_odd"], &url).exits(1).err, "sightline login");
}

#[test]
fn a_server_that_asks_only_when_a_tool_is_called_can_be_logged_in_to() {
    let rig = Rig::new();
    let (_server, url) = rig.mock_on_http(&["-late"]);
    let mut agent = rig.proxy(&[], &url);
    assert_has(&said(&agent.call("get_odd", &json!({}))), "sightline login");
    log_in(&rig, &url);
    assert_has(&said(&agent.call("get_odd", &json!({}))), "café");
}
