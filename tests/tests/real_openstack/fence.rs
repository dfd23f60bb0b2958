//! What the promise of one server rests on: no server boots whose port has been deleted unchanged.

use rootstock_tests::harness::*;

use crate::project::{FACTS, Project, has_booted, make, reply, request};

pub async fn make_port(name: &str) -> Value {
    let port = json!({"name": name, "network_id": FACTS["spec"]["networkID"]});
    make("neutron", "/v2.0/ports", "port", port).await
}

/// Gives the status.
async fn delete_if_unchanged(port: &Value) -> u16 {
    let path = format!("/v2.0/ports/{}", text(&port["id"]));
    let request = request("member", Method::DELETE, "neutron", &path)
        .header("if-match", format!("revision_number={}", port["revision_number"]));
    request.send().await.unwrap().status().as_u16()
}

#[tokio::test]
async fn a_launch_that_loses_its_port_never_boots_and_one_that_has_bound_it_keeps_it() {
    let project = Project::plain(None).await;
    let launch = async |port: &Value| {
        let server = json!({
            "name": port["name"],
            "imageRef": FACTS["imageID"],
            "flavorRef": "small",
            "networks": [{"port": port["id"]}],
        });
        let id = make("nova", "/v2.1/servers", "server", server).await["id"].take();
        format!("/v2.1/servers/{}", text(&id))
    };
    let built = async |path: &str| {
        until("the build has ended", async || {
            tokio::time::sleep(secs(1)).await;
            let server = reply(request("member", Method::GET, "nova", path)).await["server"].take();
            (server["status"] != "BUILD").then_some(server)
        })
        .await
    };

    // The deletion is one request, and a build needs dozens before it binds the port.
    let port = make_port("fenced").await;
    let fenced = launch(&port).await;
    assert_eq!(delete_if_unchanged(&port).await, 204);
    let server = built(&fenced).await;
    assert!(server["status"] == "ERROR" && !has_booted(&server), "{server}");

    let port = make_port("bound").await;
    let bound = launch(&port).await;
    assert!(has_booted(&built(&bound).await));
    // The policy speaks before the condition is judged.
    assert_eq!(delete_if_unchanged(&port).await, 403);

    for path in [fenced, bound] {
        reply(request("member", Method::DELETE, "nova", &path)).await;
    }
    until("the servers are gone", async || project.new_ones("servers").await.is_empty()).await;
    assert_eq!(delete_if_unchanged(&port).await, 412);
    assert_eq!(delete_if_unchanged(&project.new_ones("ports").await[0]).await, 204);
}
