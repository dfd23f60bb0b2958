//! What a driver declares so that the host holds its credentials.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// A scheme, the Secret's keys that feed it, and the API whose requests get it.
///
/// The host then authenticates those requests. The driver sees `userData`, the keys of roles that
/// are [no secret](Role::is_secret), and those that it asks to be [shown](Self::showing). Any other
/// value is replaced by a stand-in, which is equal for equal values.
///
/// ```
/// use rootstock_guest_sdk::{Access, Api, Description, Role, Scheme};
///
/// let bearer = Scheme::Header { name: "authorization".into(), prefix: "Bearer ".into() };
/// let access = Access::new(bearer)
///     .with_key(Role::Token, &["apiToken"])
///     .with_api(Api::new("https://api.cloud.example"));
/// let description = Description::new("example", "1.0.0").with_access(access);
/// ```
///
/// Components in other languages give this type's JSON as the extension `access`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Access {
    pub scheme: Scheme,
    /// Each role's key with its aliases. The first that is not blank counts.
    pub keys: BTreeMap<Role, Vec<String>>,
    pub shows: Vec<String>,
    /// The dotted path of the field of `providerSpec` that names the region, or one of `apis`.
    pub selector: String,
    /// The first serves classes that name none.
    pub apis: Vec<Api>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
pub enum Scheme {
    /// The driver gets the Secret and authenticates for itself. It may still have a class's own cloud.
    #[default]
    Own,
    /// AWS's, for these services in the class's region. From `KeyId`, `SecretKey` and perhaps
    /// `SessionToken`, or from `TokenFile` and `RoleArn`.
    SigV4 { services: Vec<String> },
    /// OAuth 2 client credentials. From `ClientId`, perhaps `Tenant`, and `ClientSecret` or an
    /// assertion in `TokenFile`.
    OAuth2,
    /// Google's credentials file, in `Json`. A service account's key is used as a JWT bearer. An
    /// external account exchanges `Token` or `TokenFile`, and perhaps impersonates another.
    Google,
    /// OpenStack's, at `Endpoint`, for these service types of its catalog. From `Username`,
    /// `Password`, a domain and a project, or from an application credential.
    Keystone { services: Vec<String> },
    /// `Token`, behind `prefix`, in a header.
    Header { name: String, prefix: String },
}

/// What a key of the Secret holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
pub enum Role {
    KeyId,
    SecretKey,
    SessionToken,
    RoleArn,
    Tenant,
    ClientId,
    ClientSecret,
    Token,
    /// The path of a token in the controller's pod.
    TokenFile,
    /// The driver sees only its members that name the account.
    Json,
    Username,
    Password,
    CredentialId,
    CredentialName,
    CredentialSecret,
    DomainName,
    DomainId,
    UserDomainName,
    UserDomainId,
    ProjectName,
    ProjectId,
    /// The URL of the class's own cloud, which that class's calls may then reach.
    Endpoint,
    /// PEM that replaces the system's roots.
    Ca,
    ClientCert,
    ClientKey,
    /// `true` accepts any certificate.
    Insecure,
}

impl Role {
    pub fn is_secret(self) -> bool {
        use Role::*;
        matches!(
            self,
            SecretKey
                | SessionToken
                | ClientSecret
                | Token
                | Json
                | Password
                | CredentialSecret
                | ClientKey
        )
    }
}

/// Where requests are authenticated, and where their token comes from.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Api {
    pub name: String,
    /// All below it counts.
    pub url: String,
    /// A variable of the operator's that replaces `url`.
    pub url_variable: String,
    pub login: String,
    pub login_variable: String,
    /// Follows `login`. `{tenant}` stands for that role's value.
    pub token_path: String,
    pub scope: String,
}

impl Access {
    pub fn new(scheme: Scheme) -> Self {
        Self { scheme, ..Self::default() }
    }

    #[must_use]
    pub fn with_key(mut self, role: Role, keys: &[&str]) -> Self {
        self.keys.insert(role, keys.iter().map(ToString::to_string).collect());
        self
    }

    /// Further keys that are no secret, such as an account's ID.
    #[must_use]
    pub fn showing(mut self, keys: &[&str]) -> Self {
        self.shows.extend(keys.iter().map(ToString::to_string));
        self
    }

    #[must_use]
    pub fn with_selector(self, field: &str) -> Self {
        Self { selector: field.into(), ..self }
    }

    #[must_use]
    pub fn with_api(mut self, api: Api) -> Self {
        self.apis.push(api);
        self
    }
}

impl Api {
    pub fn new(url: &str) -> Self {
        Self { url: url.into(), ..Self::default() }
    }

    /// The value by which a class's [selector](Access::selector) chooses it.
    #[must_use]
    pub fn with_name(self, name: &str) -> Self {
        Self { name: name.into(), ..self }
    }

    #[must_use]
    pub fn with_url_variable(self, name: &str) -> Self {
        Self { url_variable: name.into(), ..self }
    }

    #[must_use]
    pub fn with_login(self, login: &str, token_path: &str) -> Self {
        Self { login: login.into(), token_path: token_path.into(), ..self }
    }

    #[must_use]
    pub fn with_login_variable(self, name: &str) -> Self {
        Self { login_variable: name.into(), ..self }
    }

    #[must_use]
    pub fn with_scope(self, scope: &str) -> Self {
        Self { scope: scope.into(), ..self }
    }
}
