use cas_getter::ErrorKind;
use cas_getter::testing::{Host, Reply};
use LIBRARY::Plugin;

#[test]
fn each_address_gives_its_own_file() {
    let mut host = Host::<Plugin>::new();
    for name in ["a.txt", "b.txt"] {
        let reply = Reply::ok(name).header("etag", "1");
        host.reply(&format!("https://example.com/{name}"), reply);
        let got = host.get(&format!("NAME://example.com/{name}")).unwrap();
        assert_eq!(got.revision.as_deref(), Some("1"));
        assert_eq!((got.paths(), got.text(name)), (vec![name], name));
    }
}

#[test]
fn a_missing_file_is_not_found() {
    let mut host = Host::<Plugin>::new();
    host.reply("https://example.com/a.txt", Reply::status(404));
    let error = host.get("NAME://example.com/a.txt").unwrap_err();
    assert_eq!(error.kind, ErrorKind::NotFound);
}
