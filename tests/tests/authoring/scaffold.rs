//! `rootstock driver new`, and the way from there to a driver that passes conformance.

use std::process::Command;

use rootstock_tests::harness::*;

use crate::rootstock;

#[tokio::test]
async fn a_new_project_passes_its_tests_builds_and_conforms() {
    let folder = Scratch::new().unwrap();
    rootstock(&folder, &["driver", "new", "my-cloud"]).await.success();
    let project = folder.path().join("my-cloud");
    // The workspace's versions and target folder spare most of the compiling.
    std::fs::copy(repository("Cargo.lock"), project.join("Cargo.lock")).unwrap();
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(&project).args(["test", "--config=profile.dev.debug=false", "--target-dir"]);
    let tests = cargo.arg(guests_folder()).output().unwrap();
    let (stdout, stderr) =
        (String::from_utf8_lossy(&tests.stdout), String::from_utf8_lossy(&tests.stderr));
    assert!(tests.status.success() && !stderr.contains("warning"), "{stdout}\n{stderr}");
    assert!(stdout.contains("5 passed"), "{stdout}");

    let driver = build_guest(&project, &[]);
    let (driver, class) = (driver.to_str().unwrap(), "my-cloud/class.yaml");
    let validation = rootstock(&folder, &["validate", "-f", class, "--driver", driver]).await;
    assert_eq!(validation.success(), "1 class checked: 0 errors, 0 warnings\n");

    let port = free_port().unwrap();
    let mut python = Command::new(tool("python3"));
    python.arg(project.join("practice_cloud.py")).arg(port.to_string());
    let _cloud = Process::spawn(&mut python, &folder.path().join("cloud.log")).unwrap();
    until("the practice cloud answers", async || http_get(port, "/").await).await;
    let url = format!("http://127.0.0.1:{port}");
    let grants = ["--allow-host", &url, "--env", &format!("API_URL={url}")];
    let test = ["driver", "test", driver, "--class", class, "--yes"];
    rootstock(&folder, &[&test[..], &grants].concat()).await.success();
}

#[tokio::test]
async fn a_new_overlay_passes_its_test_and_builds_also_with_the_call_that_it_suggests() {
    let folder = Scratch::new().unwrap();
    rootstock(&folder, &["driver", "new", "tagger", "--extend", "AWS"]).await.success();
    let (project, source) = (folder.path().join("tagger"), folder.path().join("tagger/src/lib.rs"));
    std::fs::copy(repository("Cargo.lock"), project.join("Cargo.lock")).unwrap();
    let mut cargo = Command::new(env!("CARGO"));
    cargo
        .current_dir(&project)
        .args(["test", "--config=profile.dev.debug=false", "--target-dir"])
        .arg(guests_folder());
    assert!(run(cargo).await.success().contains("1 passed"));

    std::fs::write(
        &source,
        std::fs::read_to_string(&source).unwrap().replace("// clouds::", "clouds::"),
    )
    .unwrap();
    let shown =
        rootstock(&folder, &["driver", "inspect", build_guest(&project, &[]).to_str().unwrap()])
            .await
            .success();
    assert!(shown.contains("an overlay") && shown.contains("wasi:http/"), "{shown}");
}

#[tokio::test]
async fn a_bad_name_or_a_folder_that_exists_is_refused_and_nothing_is_written() {
    let folder = Scratch::new().unwrap();
    let kept = folder.write("taken", "kept").unwrap();
    for (name, cause) in [
        ("taken", "already exists"),
        ("My Cloud", "cannot name a provider"),
        ("9lives", "cannot name a provider"),
        ("..", "cannot name a provider"),
        ("absent/cloud", "cannot make absent/cloud"),
    ] {
        let output = rootstock(&folder, &["driver", "new", name]).await;
        assert!(output.code == Some(1) && output.stderr.contains(cause), "{name}: {output:?}");
    }
    assert_eq!(std::fs::read_to_string(kept).unwrap(), "kept");
    assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 1);
}
