//! `rootstock driver push`, and the user's registry credentials.

use std::path::PathBuf;
use std::{env, fs, io};

use anyhow::Context;
use rootstock_drivers::install::{Credentials, Repository, repository_of};
use rootstock_sandbox::Sandbox;

use crate::components::load_file;

#[derive(clap::Args)]
pub struct Args {
    /// The component, raw or gzipped
    file: PathBuf,
    /// Where to publish it, such as registry.example/drivers/aws:1.2.0
    reference: String,
    /// Log in as this user, and not with Docker's config.json
    #[arg(short, long, requires = "password_stdin")]
    username: Option<String>,
    /// Read the user's password or token from standard input
    #[arg(long, requires = "username")]
    password_stdin: bool,
}

/// Prints the reference by digest and nothing else, so that a script can pass it on.
pub async fn execute(args: Args) -> anyhow::Result<()> {
    let login = match args.username {
        None => stored_login(&args.reference)?,
        Some(username) => {
            let password = io::read_to_string(io::stdin()).context("cannot read the password")?;
            Some(Credentials { username, password: password.trim_end_matches(['\r', '\n']).into() })
        }
    };
    let (driver, raw) = load_file(&Sandbox::new()?, &args.file).await?;
    let push = async {
        Repository::connect(&args.reference, login).await?.push(&driver, raw, "driver.wasm").await
    };
    println!("{}", push.await.with_context(|| format!("cannot push to {}", args.reference))?);
    Ok(())
}

/// What `docker login` or `oras login` has written to Docker's `config.json`.
pub fn stored_login(reference: &str) -> anyhow::Result<Option<Credentials>> {
    let repository = repository_of(reference)?;
    let folder = env::var_os("DOCKER_CONFIG").map(PathBuf::from);
    let folder = folder.or_else(|| Some(env::home_dir()?.join(".docker")));
    let Some(path) = folder.map(|folder| folder.join("config.json")).filter(|it| it.exists())
    else {
        return Ok(None);
    };
    let read = || Credentials::from_docker_config(&fs::read(&path)?, &repository);
    read().with_context(|| format!("cannot read {}", path.display()))
}
