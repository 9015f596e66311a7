//! What clients refuse in a chain, and chains in Kubernetes secrets.

use serde_json::json;

use crate::*;

fn codes(arguments: &str) -> Value {
    each(&row(arguments, b"")["findings"], "code")
}

fn sizes(file: &[u8]) -> Result<Vec<u32>, FileError> {
    Ok(parse(file)?
        .certificates
        .iter()
        .map(|certificate| certificate.der_bytes)
        .collect())
}

#[test]
fn a_leaf_that_says_where_its_issuer_is_needs_that_issuer() {
    assert_eq!(codes("everyday/leaf-only.pem"), json!(["leaf-only"]));
    assert_eq!(codes("everyday/self-signed.pem"), json!([]));
    assert_eq!(codes("everyday/kubernetes-secret.b64"), json!([]));
    assert_eq!(
        codes("everyday/root-signed.client.pcap --keylog everyday/root-signed.keys"),
        json!([])
    );
    let chains = rows(
        "everyday/leaf-only.client.pcap --keylog everyday/leaf-only.keys",
        b"",
    );
    let found: Vec<_> = chains
        .iter()
        .map(|chain| each(&chain["findings"], "code"))
        .collect();
    assert_eq!(found, [json!([]), json!(["leaf-only"])]);
}

#[test]
fn a_message_over_javas_limit_is_named_now_and_after_a_reissue() {
    let is_too_large = |arguments| support::has_finding(&row(arguments, b""), "message-too-large");
    assert!(is_too_large("everyday/chain-over-limit.pem"));
    assert!(is_too_large("everyday/message-over-limit.client.pcap"));
    assert!(is_too_large(
        "everyday/kubernetes-secret.b64 --sig slhdsasha2128f"
    ));
    assert!(!is_too_large("planted/cwnd_mldsa87.chain.pem"));
}

#[test]
fn a_long_list_of_cas_is_not_blamed_on_the_chain() {
    let arguments = "everyday/long-ca-list.client.pcap --keylog everyday/long-ca-list.keys";
    assert_eq!(
        codes(arguments),
        json!(["long-ca-list", "over-initial-window"])
    );
    let remedies = &row(arguments, b"")["remedies"];
    assert_eq!(
        each(remedies, "remedy"),
        json!(["shorten-ca-list", "raise-initcwnd"])
    );
    assert!(!chain(arguments, b"").out.contains("horten the chain"));
}

#[test]
fn a_secret_is_read_in_each_form_that_kubectl_prints() {
    let yaml = String::from_utf8(fixture("everyday/kubernetes-secret.yaml")).unwrap();
    let base64 = String::from_utf8(fixture("everyday/kubernetes-secret.b64")).unwrap();
    let data = json!({"tls.crt": base64.trim(), "tls.key": "UkVEQUNURUQ="});
    let applied = json!({"data": data}).to_string();
    let secret = json!({"kind": "Secret", "data": data, "metadata": {"annotations": {"last-applied": applied}}});
    for form in [
        yaml.clone(),
        yaml.replace('\n', "\r\n"),
        format!("kind: Namespace\n---\n{yaml}"),
        format!("{secret:#}"),
        json!({"kind": "List", "items": [secret]}).to_string(),
        data.to_string(),
        format!("'{}'", base64.trim()),
        base64,
    ] {
        assert_eq!(sizes(form.as_bytes()), Ok(vec![918, 845]), "{form}");
    }
    let pem = String::from_utf8(fixture("everyday/leaf-only.pem")).unwrap();
    let inline = format!(
        "stringData:\n  tls.crt: |\n    {}",
        pem.replace('\n', "\n    ")
    );
    assert_eq!(sizes(inline.as_bytes()), sizes(pem.as_bytes()));
    assert_eq!(
        sizes(format!("{yaml}---\n{inline}").as_bytes()),
        Err(FileError::SeveralSecrets)
    );
    assert_eq!(
        sizes(b"data:\n  tls.crt: ''\n"),
        Err(FileError::InSecret(FileError::Empty.into()))
    );
}

#[test]
fn a_secrets_key_is_never_printed() {
    let yaml = String::from_utf8(fixture("everyday/kubernetes-secret.yaml")).unwrap();
    let key_as_chain = "data:\n  tls.crt: UkVEQUNURUQ=\n".to_owned();
    for (text, status) in [
        (yaml.clone(), 0),
        (yaml.replace("tls.key:", "tls.key: [ {"), 2),
        (key_as_chain, 2),
    ] {
        let ran = chain("- --format json", text.as_bytes());
        ran.says(status, "");
        let printed = ran.out + &ran.err;
        assert!(
            !printed.contains("UkVEQUNURUQ") && !printed.contains("REDACTED"),
            "{printed}"
        );
    }
}
