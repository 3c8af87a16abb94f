//! A hosted or local model behind HTTP: a codec joined to the client.

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use flynn_core::{Delta, Fault, FaultKind, Limits, ModelSpec, Response, Time};
use flynn_models::{Codec, Decoder, HttpRequest, PROVIDERS, Provider, catalog};
use flynn_net::{Client, NetError, Timeouts};
use flynn_vault::Vault;

use crate::clock::Clock;
use crate::{BoxFuture, Config, Error, Model, ModelCall};

/// The provider of a model that the host brings.
pub(crate) const HOST: &str = "host";
/// The highest output limit asked of a model that the catalog does not know.
const UNKNOWN_MAX_OUTPUT: u64 = 32_768;

/// What is known of the model that `config` names, or else of the one whose provider's key is set.
pub(crate) fn choose(config: &Config, vault: Option<&Vault>) -> Result<ModelSpec, Error> {
    let (provider, name) = match &config.model {
        Some(id) => named(id)?,
        None => {
            let usual = |has_key: &dyn Fn(&Provider) -> bool| {
                PROVIDERS
                    .iter()
                    .filter(|it| has_key(it))
                    .find_map(|it| Some((it, it.default_model?)))
            };
            match usual(&|provider| variable(provider.key_variable).is_some()) {
                Some(found) => found,
                None => {
                    let kept = vault
                        .map(Vault::list)
                        .transpose()
                        .map_err(Error::config)?
                        .unwrap_or_default();
                    usual(&|provider| kept.iter().any(|(name, _)| name == provider.name))
                        .ok_or(Error::NoModel)?
                }
            }
        }
    };
    let base_url = (config.base_url.clone())
        .or_else(|| variable(provider.base_url_variable?))
        .or(provider.default_base_url.map(String::from))
        .ok_or_else(|| {
            let name = provider.name;
            Error::Config(format!(
                "{name} needs a base URL, such as --base-url http://localhost:8080/v1"
            ))
        })?;
    refuse_secret_query(&base_url)?;
    let options = [
        ("api_version", &config.api_version),
        ("auth_header", &config.auth_header),
        ("reasoning_effort", &config.reasoning_effort),
    ];
    let known = catalog::lookup(provider.name, name);
    Ok(ModelSpec {
        provider: provider.name.into(),
        name: name.into(),
        base_url,
        context_window: known.as_ref().and_then(|known| known.context_window),
        max_output: known.as_ref().and_then(|known| known.max_output).unwrap_or(UNKNOWN_MAX_OUTPUT),
        price: known.map(|known| known.price),
        options: options
            .into_iter()
            .filter_map(|(key, value)| Some((key.into(), value.clone()?)))
            .collect(),
    })
}

/// Each provider that has a key, and where the key that is billed comes from.
pub fn key_sources(vault: &Vault) -> Result<Vec<(&'static str, String)>, Error> {
    let kept = vault.list().map_err(Error::config)?;
    let source = |provider: &Provider| {
        let kept = kept.iter().find(|(name, _)| name == provider.name);
        let from_vault = kept.map(|(_, keeper)| format!("the vault ({})", keeper.name()));
        Some((
            provider.name,
            variable(provider.key_variable).map(|_| provider.key_variable.into()).or(from_vault)?,
        ))
    };
    Ok(PROVIDERS.iter().filter_map(source).collect())
}

/// What is known of a model that the host brings.
pub(crate) fn of_host(name: String) -> ModelSpec {
    ModelSpec {
        provider: HOST.into(),
        name,
        max_output: UNKNOWN_MAX_OUTPUT,
        ..ModelSpec::default()
    }
}

fn named(id: &str) -> Result<(&'static Provider, &str), Error> {
    let (provider, name) = id.split_once(':').unwrap_or((id, ""));
    let found = flynn_models::provider(provider).and_then(|provider| {
        Some((provider, Some(name).filter(|name| !name.is_empty()).or(provider.default_model)?))
    });
    found.ok_or_else(|| {
        let names: Vec<&str> = PROVIDERS.iter().map(|provider| provider.name).collect();
        Error::Config(format!(
            "the model `{id}` is not PROVIDER:MODEL, with one of these providers: {}",
            names.join(", ")
        ))
    })
}

/// The URL is recorded, and a query is where gateways put keys. Azure's version is known to be none.
fn refuse_secret_query(base_url: &str) -> Result<(), Error> {
    match base_url.split_once('?') {
        Some((_, query)) if !query.starts_with("api-version=") || query.contains('&') => {
            Err(Error::config(
                "the base URL is recorded, so its query may hold only api-version; put a key in the provider's variable",
            ))
        }
        _ => Ok(()),
    }
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

pub(crate) struct HttpModel {
    id: String,
    codec: Mutex<Codec>,
    client: Client,
    clock: Clock,
}

impl HttpModel {
    /// Uses `key`, or else the one in the provider's variable, or else the vault's.
    pub(crate) fn new(
        spec: &ModelSpec,
        limits: &Limits,
        key: Option<String>,
        vault: Option<&Vault>,
    ) -> Result<Self, Error> {
        let id = spec.id();
        let (provider, _) = named(&id)?;
        let key = match (key.or_else(|| variable(provider.key_variable)), vault) {
            (None, Some(vault)) => {
                vault.get(provider.name).map_err(Error::config)?.map(|it| it.expose().into())
            }
            (key, _) => key,
        };
        if key.is_none() && provider.needs_key {
            return Err(Error::Config(format!(
                "{id} needs a key: set {}, or run `flynn auth set {}`",
                provider.key_variable, provider.name
            )));
        }
        let codec = Mutex::new(Codec::new(spec, key).map_err(Error::config)?);
        let timeouts = Timeouts {
            connect: Duration::from_millis(limits.connect_ms),
            idle: Duration::from_millis(limits.idle_ms),
        };
        let client = Client::new(&spec.base_url, timeouts).map_err(Error::host)?;
        Ok(Self { id, codec, client, clock: Clock::new() })
    }

    async fn exchange(
        &self,
        request: HttpRequest,
        decoder: &mut Decoder,
        on_delta: &(dyn Fn(Delta) + Send + Sync),
    ) -> Result<(), NetError> {
        let mut reply = self.client.post(&request.url, &request.headers, request.body).await?;
        let now_ms = self.clock.now().ms_since(Time(0));
        decoder.head(reply.status(), |name| reply.header(name), now_ms);
        while !decoder.is_done()
            && let Some(chunk) = reply.chunk().await?
        {
            decoder.push(&chunk, &mut |delta| on_delta(delta));
        }
        reply.release().await;
        Ok(())
    }
}

impl Model for HttpModel {
    fn name(&self) -> String {
        self.id.clone()
    }

    fn respond<'a>(&'a self, call: ModelCall<'a>) -> BoxFuture<'a, Response> {
        let mut codec = self.codec.lock().unwrap_or_else(PoisonError::into_inner);
        let (request, mut decoder) = (codec.encode(&call.request), codec.decoder());
        let ModelCall { on_delta, stop, .. } = call;
        Box::pin(async move {
            let broken = match stop.or(self.exchange(request, &mut decoder, on_delta)).await {
                Some(Ok(())) => None,
                Some(Err(error)) => Some(transport_fault(&error)),
                None => Some(Fault::new(FaultKind::Stopped, "")),
            };
            decoder.finish(broken)
        })
    }
}

fn transport_fault(error: &NetError) -> Fault {
    let kind = match error {
        NetError::Connect(_) => FaultKind::Unreachable,
        NetError::Idle => FaultKind::Stalled,
        NetError::Broken(_) => FaultKind::Cut,
    };
    Fault::new(kind, error.to_string())
}
