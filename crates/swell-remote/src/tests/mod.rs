mod server;

use std::time::Duration;

use tonic::{Code, Status};
use tonic_types::{ErrorDetails, StatusExt};

use self::server::{BATCH_BYTES, Server};
use crate::{Action, Input, Outcome, Remote, Settings, digest};

fn connect() -> (Server, Remote) {
    let server = Server::default();
    let remote = Remote::connect(Settings::new(&server.start()).unwrap()).unwrap();
    (server, remote)
}

/// An action on files of these sizes, and what it gives.
fn joining(remote: &Remote, sizes: &[usize]) -> (Action, Vec<u8>) {
    let files = Vec::from_iter(sizes.iter().zip(0..).map(|(&size, byte)| vec![byte; size]));
    let inputs =
        files.iter().enumerate().rev().map(|(index, file)| Input::file(&format!("{index:03}"), file.clone()));
    (remote.action(&["join"], inputs.collect()), files.concat())
}

fn check(remote: &Remote, sizes: &[usize]) {
    let (action, expected) = joining(remote, sizes);
    assert!(
        matches!(remote.run(&action, true).unwrap(), Outcome::Cached(it) | Outcome::Executed(it) if it == expected)
    );
}

#[test]
fn blobs_of_any_size_are_sent_once_and_actions_run_once() {
    let (server, remote) = connect();
    let mut sizes = [vec![0, BATCH_BYTES, (1 << 20) + 1], vec![500; 50]].concat();
    check(&remote, &sizes);
    check(&remote, &sizes);
    assert_eq!(server.state().executions, 1);
    server.state().received_bytes = 0;
    sizes.push(7);
    check(&remote, &sizes);
    // The new file, the list of files and the action.
    assert!(server.state().received_bytes < 5000);
}

#[test]
fn a_server_without_workers_shares_results_and_gets_no_input() {
    let server = Server::default();
    server.state().only_caches = true;
    let remote = Remote::connect(Settings::new(&server.start()).unwrap()).unwrap();
    let (action, _) = joining(&remote, &[1000]);
    assert_eq!(remote.run(&action, true).unwrap(), Outcome::Missing);
    remote.keep(&action, b"made here".into()).unwrap();
    assert_eq!(remote.run(&action, true).unwrap(), Outcome::Cached(b"made here".into()));
    assert!(server.state().received_bytes < 1000);
}

#[test]
fn damaged_outputs_are_refused() {
    for size in [10, 10 * BATCH_BYTES] {
        let (server, remote) = connect();
        let (action, _) = joining(&remote, &[size]);
        check(&remote, &[size]);
        server.state().blobs.get_mut(&digest(&vec![0; size]).hash).unwrap()[5] = 1;
        let error = remote.run(&action, true).unwrap_err();
        assert_eq!(error.to_string(), "it sent bytes that do not match their digest");
    }
}

#[test]
fn what_the_server_loses_is_made_again() {
    let (server, remote) = connect();
    server.state().evictions = 1;
    server.state().drops_streams = true;
    check(&remote, &[3, 4]);
    assert_eq!(server.state().executions, 1);
    server.state().blobs.clear();
    check(&remote, &[3, 4]);
    assert_eq!(server.state().executions, 2);
}

#[test]
fn only_errors_that_may_pass_are_retried_and_not_for_ever() {
    let (server, remote) = connect();
    let come_back = |seconds| {
        let details = ErrorDetails::with_retry_info(Some(Duration::from_secs(seconds)));
        Status::with_error_details(Code::ResourceExhausted, "later", details)
    };
    let busy = Status::unavailable("busy");
    for (errors, passes) in [
        (vec![busy.clone(), come_back(0)], true),
        (vec![busy; 3], false),
        (vec![come_back(3600)], false),
        (vec![Status::permission_denied("no")], false),
    ] {
        server.state().errors = errors;
        assert_eq!(remote.run(&joining(&remote, &[1]).0, true).is_ok(), passes);
    }
}

#[test]
fn credentials_go_with_every_call_and_into_no_message() {
    let server = Server::default();
    server.state().token = Some("Bearer right=");
    let mut settings = Settings::new(&server.start()).unwrap();
    settings.set_header("Authorization: Bearer wrong").unwrap();
    let error = Remote::connect(settings.clone()).err().unwrap();
    assert_eq!(error.to_string(), "Some(\"*** ***\") is not known");
    settings.set_header("authorization=Bearer right=").unwrap();
    check(&Remote::connect(settings).unwrap(), &[5, 2 * BATCH_BYTES]);
    assert_eq!(
        Settings::new("grpcs://me:secret@host").err(),
        Some("credentials go in a header, not in the URL")
    );
}

#[test]
fn a_silent_server_is_given_up() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let mut settings = Settings::new(&format!("grpc://{}", listener.local_addr().unwrap())).unwrap();
    settings.patience = Duration::from_millis(20);
    assert!(Remote::connect(settings).err().unwrap().is_slow);
}
