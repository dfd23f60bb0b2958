//! People who scale and roll pools, delete Machines and swap drivers.

use std::time::Instant;

use anyhow::Result;
use fastrand::Rng;
use rootstock_sandbox::digest;
use rootstock_tests::cloud::Cloud;
use rootstock_tests::harness::{Api, Kind, Value, World, component_bytes, json, manifests, name};

use crate::clouds::{BYSTANDER, CLASSES, Clouds};
use crate::diary::{Deck, Diary};

const USUAL_SIZE: usize = 5;
const LARGEST_SIZE: usize = 12;

/// The busy pool of each provider has that provider's name.
pub struct Users<'a> {
    api: &'a Api,
    clouds: &'a Clouds,
    editions: u32,
}

#[derive(Clone, Copy)]
enum Whim {
    Scale,
    Roll,
    DeleteMachine,
    Swap,
}

impl<'a> Users<'a> {
    pub fn new(world: &'a World, clouds: &'a Clouds) -> Self {
        Self { api: &world.api, clouds, editions: 0 }
    }

    pub async fn create_pools(&self) -> Result<()> {
        for provider in self.clouds.all.iter().map(|cloud| cloud.provider()) {
            let class = format!("{provider}-0");
            let mut busy = manifests::deployment(provider, &class, USUAL_SIZE);
            busy["spec"]["strategy"]["rollingUpdate"] =
                json!({"maxSurge": "50%", "maxUnavailable": 1});
            self.api.apply(&busy).await?;
            let bystander = format!("{provider}-{BYSTANDER}");
            self.api.apply(&manifests::deployment(&bystander, &class, 2)).await?;
        }
        Ok(())
    }

    pub async fn delete_pools(&self) -> Result<()> {
        for pool in self.api.list(Kind::MachineDeployment).await? {
            self.api.delete(Kind::MachineDeployment, name(&pool)).await?;
        }
        Ok(())
    }

    pub async fn roll_all(&self) -> Result<()> {
        for provider in self.clouds.all.iter().map(|cloud| cloud.provider()) {
            self.roll(provider, 1).await?;
        }
        Ok(())
    }

    pub async fn restore_sizes(&self) -> Result<()> {
        for provider in self.clouds.all.iter().map(|cloud| cloud.provider()) {
            self.change(provider, json!({"replicas": USUAL_SIZE})).await?;
        }
        Ok(())
    }

    /// Gives the digests of the new drivers.
    pub async fn swap_all(&mut self) -> Result<Vec<String>> {
        let mut digests = Vec::new();
        for cloud in &self.clouds.all {
            digests.push(self.swap(&**cloud).await?);
        }
        Ok(digests)
    }

    pub async fn fidget(&mut self, diary: &Diary, mut random: Rng, end: Instant) {
        use Whim::*;
        let mut deck =
            Deck::new(&[Scale, Scale, Scale, Roll, DeleteMachine, Swap], 1000..7000, end);
        while let Some((whim, mut dice)) = deck.deal(&mut random).await {
            match self.indulge(whim, &mut dice).await {
                Ok((kind, detail)) => diary.count(kind, &detail),
                Err(error) => diary.count("a user's request fails", &error.to_string()),
            }
        }
    }

    async fn indulge(&mut self, whim: Whim, dice: &mut Rng) -> Result<(&'static str, String)> {
        let cloud = &*self.clouds.all[dice.usize(..self.clouds.all.len())];
        let provider = cloud.provider();
        Ok(match whim {
            Whim::Scale => {
                let replicas = dice.usize(..=LARGEST_SIZE);
                self.change(provider, json!({"replicas": replicas})).await?;
                ("scale", format!("{provider} to {replicas}"))
            }
            Whim::Roll => {
                let class = dice.usize(..CLASSES);
                self.roll(provider, class).await?;
                ("roll", format!("{provider} to class {class}"))
            }
            Whim::DeleteMachine => {
                let mut machines = self.api.list(Kind::Machine).await?;
                machines.retain(|machine| !name(machine).contains(BYSTANDER));
                let Some(machine) = dice.choice(&machines) else {
                    return Ok(("nothing to delete", String::new()));
                };
                self.api.delete(Kind::Machine, name(machine)).await?;
                ("delete a Machine", name(machine).into())
            }
            Whim::Swap => ("swap a driver", format!("{provider} to {}", self.swap(cloud).await?)),
        })
    }

    async fn roll(&self, provider: &str, class: usize) -> Result<()> {
        let class = json!({"name": format!("{provider}-{class}")});
        self.change(provider, json!({"template": {"spec": {"class": class}}})).await
    }

    async fn change(&self, pool: &str, spec: Value) -> Result<()> {
        self.api.patch(Kind::MachineDeployment, pool, &json!({"spec": spec})).await.map(drop)
    }

    async fn swap(&mut self, cloud: &dyn Cloud) -> Result<String> {
        let provider = cloud.provider();
        self.editions += 1;
        let component = manifests::new_edition(&component_bytes(provider), self.editions);
        let settings = cloud.driver_settings();
        self.api
            .apply(&manifests::driver_config_map(provider, &settings, Some(&component)))
            .await?;
        Ok(digest(&component))
    }
}
