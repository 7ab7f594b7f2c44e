use super::super::endpoint::is_this_machine;
use super::super::secrets::Secrets;
use super::*;

const KEY: &str = "sk-Zq81mWv0/Tt5Ykc3+Hn27LxPd";

#[tokio::test]
async fn an_echoed_key_reaches_no_error() {
    let escaped = format!("{{\"seen\":\"{}\"}}", KEY.replace('Z', "\\u005a").replace('/', "\\/"));
    let echoes = [
        Response::error(401, &format!("bad key {KEY}")),
        Response::error(401, &format!("bad key {}...", &KEY[..11])),
        Response::error(200, KEY),
        Response::raw(500, "text/html", KEY.replace('/', "%2F").replace('+', "%2b")),
        Response::raw(500, "text/plain", KEY.replace('/', "\\/")),
        Response::raw(400, "application/json", escaped),
        Response::raw(400, "text/plain", ".".repeat(594) + KEY),
        Response::json(200, &json!({"choices": KEY})),
        Response::raw(200, "text/event-stream", format!("data: {{\"error\":\"{KEY}\"}}\n\n")),
    ];
    for echo in echoes {
        let (_server, model) = serve([echo]);
        let model = model.with_api_key(KEY).with_retries(0);
        let result = model.complete(&hello()).await;
        let shown = format!("{result:?} {model:?}");
        assert_fails(result, "[hidden]");
        for part in ["Zq8", "q81m", "Tt5Y", "LxPd"] {
            assert!(!shown.contains(part), "{shown}");
        }
    }
}

#[tokio::test]
async fn the_urls_credentials_and_query_reach_no_error() {
    let echo = ChatServer::answering(|request| {
        let basic = request.header("authorization").unwrap();
        Response::error(403, &format!("{} {basic} alice p@s&s t/k n", request.target))
    });
    let silent = ChatServer::start([Response::hang_up()]);
    let hidden = "?token=[hidden] Basic [hidden] [hidden] [hidden] [hidden]";
    for (server, cause) in [(echo, hidden), (silent, "the connection broke")] {
        let url = format!("http://alice:p%40s&s@{}/v1?token=t%2Fk+n", server.address());
        let model = OpenAiModel::new("local/m", &url).unwrap().with_retries(0);
        let shown = format!("{} {model:?}", assert_fails(model.complete(&hello()).await, cause));
        for part in ["alice", "s&s", "t%2Fk", "t/k", "YWxpY2U"] {
            assert!(!shown.contains(part), "{shown}");
        }
    }
}

#[tokio::test]
async fn a_key_that_cannot_be_sent_is_named_but_not_shown() {
    let (server, model) = serve([]);
    let result = model.with_api_key("first\nsecond").complete(&hello()).await;
    assert!(assert_fails(result, "failed: the API key").ends_with("holds a control character"));
    assert!(server.requests().is_empty());
}

#[test]
fn a_malformed_url_is_refused_without_being_shown() {
    let urls = [
        "localhost:11434/v1?key=4711",
        "ftp://me:4711@localhost",
        "http://me:4711@",
        "http://me:4711/x@localhost/v1",
        "http://me:4711#x@localhost/v1",
        "http://me:4711?x@localhost/v1",
    ];
    for url in urls {
        let error = OpenAiModel::new("local/m", url).unwrap_err();
        assert_eq!(error.code(), ErrorCode::BadSettings);
        assert!(error.to_string().contains("base URL") && !error.to_string().contains("4711"));
    }
}

#[test]
fn a_tiny_secret_leaves_other_words_whole() {
    let mut secrets = Secrets::default();
    secrets.add("x");
    assert_eq!(secrets.quote("key x: context exceeded"), "key [hidden]: context exceeded");
}

#[tokio::test]
async fn a_redirect_is_not_followed() {
    let elsewhere = ChatServer::start([Response::text("thanks")]);
    let moved = Response::raw(307, "text/plain", "").header("Location", &elsewhere.base_url());
    assert_fails(reply_to(moved).await, "HTTP 307 (redirects are not followed");
    assert!(elsewhere.requests().is_empty());
}

#[test]
fn this_machine_is_known_by_each_of_its_names() {
    let is_local = |host| is_this_machine(&format!("http://{host}/").parse().unwrap());
    for host in ["LOCALHOST.", "a.localhost", "127.9.0.1", "[::1]", "[::ffff:127.0.0.1]", "0.0.0.0"]
    {
        assert!(is_local(host), "{host}");
    }
    for host in ["localhost.example", "notlocalhost", "127.0.0.1.example", "192.0.2.1"] {
        assert!(!is_local(host), "{host}");
    }
}

/// The proxy is read from the environment, so another test is run in a process that has one set.
#[test]
fn a_loopback_call_bypasses_the_proxy() {
    let proxy = ChatServer::start([]);
    let output = std::process::Command::new(std::env::current_exe().unwrap())
        .arg("a_plain_request_has_no_key_tools_or_limit")
        .envs(
            ["HTTP_PROXY", "http_proxy"].map(|name| (name, format!("http://{}", proxy.address()))),
        )
        .env_remove("NO_PROXY")
        .env_remove("no_proxy")
        .output()
        .unwrap();
    assert!(proxy.requests().is_empty());
    assert!(String::from_utf8_lossy(&output.stdout).contains(" 1 passed"), "{output:?}");
}
