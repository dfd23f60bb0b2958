//! The host's watches, with the API server's replies cut and joined at random places.

use std::io;
use std::time::Duration;

use rootstock_tests::harness::{Kind, World, in_background, json, name};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::sleep;

use crate::dice::{Rng, pick, text};

/// Gives the URL of a relay to `upstream`.
async fn start_relay(upstream: String) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(async move {
        let mut random = Rng::with_seed(0);
        while let Ok((client, _)) = listener.accept().await {
            let server = TcpStream::connect(upstream.trim_start_matches("http://")).await.unwrap();
            tokio::spawn(relay(client, server, random.fork()));
        }
    });
    url
}

async fn relay(mut client: TcpStream, mut server: TcpStream, mut random: Rng) -> io::Result<()> {
    client.set_nodelay(true)?;
    let ((mut requests, mut to_client), (mut replies, mut to_server)) =
        (client.split(), server.split());
    let back = async {
        loop {
            let longest = pick(&mut random, &[1, 8, 500, 4000, 64_000]);
            let mut piece = vec![0; random.usize(1..=longest)];
            match replies.read(&mut piece).await? {
                0 => return Ok(()),
                length => to_client.write_all(&piece[..length]).await?,
            }
            sleep(Duration::from_millis(1)).await;
        }
    };
    tokio::select! {
        ended = back => ended,
        ended = tokio::io::copy(&mut requests, &mut to_server) => ended.map(drop),
    }
}

#[tokio::test]
async fn no_change_is_lost_and_no_watch_breaks_however_replies_are_split() {
    let world = World::new().await;
    let proxy = world.proxy().await;
    let url = in_background(start_relay(proxy.url())).await;
    let kubeconfig = world.kubeconfig_for(&url, world.plane.admin_token());
    world.fake_class("small", json!({})).await;
    let host = world.host().kubeconfig(&kubeconfig).start().await;
    world.deployment("pool", "small", 4).await;

    let mut random = Rng::with_seed(0);
    for machine in world.until_running(4).await {
        // Longer than the buffer that a watch keeps, and full of what could pass for a line's end.
        let note: String = (0..3000).map(|_| text(&mut random)).collect();
        let patch = json!({"metadata": {"annotations": {"example.com/note": note}}});
        world.patch(Kind::Machine, name(&machine), patch).await;
    }
    world.scale("pool", 1).await;
    world.until_running(1).await;

    assert_eq!(world.cloud.vms().len(), 4);
    assert_eq!(
        host.metric("rootstock_watch_failures_total", &[]).await,
        Some(0.0),
        "{}",
        host.log()
    );
}
