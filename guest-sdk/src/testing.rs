//! Runs a driver natively, against scripted HTTP.
//!
//! ```
//! use rootstock_guest_sdk::{Method, Request, Response, testing::TestHost};
//!
//! let host = TestHost::new();
//! host.expect(Method::Get, "/servers/7", Response::new(404, "no such server"));
//!
//! let response = host.context().send(&Request::get("https://cloud.example/servers/7"));
//!
//! assert_eq!(response.unwrap().status, 404);
//! assert_eq!(host.requests().len(), 1);
//! ```

use std::{
    cell::RefCell,
    collections::{BTreeMap, VecDeque},
    rc::Rc,
    time::{Duration, SystemTime},
};

use crate::{
    Class, Context, CreateStep, DeleteStep, Description, Driver, Error, InitializeStep, Launch,
    Level, ListedMachine, Machine, Method, Request, Response, Result, Validation, Vm, VmState,
    context::Host,
};

/// 2030-01-01T00:00:00Z, where a test's clock starts.
const START: Duration = Duration::from_secs(1_893_456_000);

type Server = Box<dyn FnMut(&Request) -> Result<Response>>;

/// A host whose cache and clock last over many calls. It panics on a request that was not
/// expected, and when it is dropped while an expected one has not come.
#[derive(Default)]
pub struct TestHost(Rc<RefCell<World>>);

#[derive(Default)]
struct World {
    script: VecDeque<(Method, String, Result<Response>)>,
    server: Option<Server>,
    requests: Vec<Request>,
    cache: BTreeMap<String, (Vec<u8>, Duration)>,
    elapsed: Duration,
    random_state: u64,
    env: BTreeMap<String, String>,
    token_files: BTreeMap<String, Vec<u8>>,
    logs: Vec<(Level, String)>,
    error_below: Option<Error>,
}

impl TestHost {
    pub fn new() -> Self {
        Self::default()
    }

    /// The context for one call.
    pub fn context(&self) -> Context {
        Context::new(self.0.clone())
    }

    /// Adds to the script: the next request has this method, and `url_part` in its URL.
    pub fn expect(&self, method: Method, url_part: &str, response: Response) -> &Self {
        self.0.borrow_mut().script.push_back((method, url_part.into(), Ok(response)));
        self
    }

    /// Like [`expect`](Self::expect), but the request leaves and no reply comes.
    pub fn expect_lost_reply(&self, method: Method, url_part: &str) -> &Self {
        let lost = Err(Error::unavailable("the connection was closed"));
        self.0.borrow_mut().script.push_back((method, url_part.into(), lost));
        self
    }

    /// Answers whenever the script is empty.
    pub fn serve(&self, server: impl FnMut(&Request) -> Result<Response> + 'static) -> &Self {
        self.0.borrow_mut().server = Some(Box::new(server));
        self
    }

    /// The next call of an overlay to the driver [below](crate::below) fails with `error`.
    pub fn fail_below(&self, error: Error) -> &Self {
        self.0.borrow_mut().error_below = Some(error);
        self
    }

    pub fn set_env(&self, name: &str, value: &str) -> &Self {
        self.0.borrow_mut().env.insert(name.into(), value.into());
        self
    }

    /// Sets the content of the file that the Secret names under `secret_key`.
    pub fn set_token_file(&self, secret_key: &str, content: impl Into<Vec<u8>>) -> &Self {
        self.0.borrow_mut().token_files.insert(secret_key.into(), content.into());
        self
    }

    /// Moves the clock, which starts at 2030-01-01T00:00:00Z and otherwise stands still.
    pub fn advance(&self, by: Duration) {
        self.0.borrow_mut().elapsed += by;
    }

    /// Every request so far, in order.
    pub fn requests(&self) -> Vec<Request> {
        self.0.borrow().requests.clone()
    }

    pub fn logs(&self) -> Vec<(Level, String)> {
        self.0.borrow().logs.clone()
    }
}

impl Drop for TestHost {
    fn drop(&mut self) {
        if !std::thread::panicking()
            && let Some((method, url_part, _)) = self.0.borrow().script.front()
        {
            panic!("the expected request {method:?} {url_part} never came");
        }
    }
}

/// The parameters of a request's form-encoded body.
pub fn form_of(request: &Request) -> BTreeMap<String, String> {
    form_urlencoded::parse(&request.body).into_owned().collect()
}

/// A request's JSON body.
///
/// # Panics
/// If the body is not JSON.
pub fn json_of(request: &Request) -> serde_json::Value {
    serde_json::from_slice(&request.body).expect("a JSON body")
}

impl Host for RefCell<World> {
    fn send(&self, request: &Request) -> Result<Response> {
        let world = &mut *self.borrow_mut();
        world.requests.push(request.clone());
        let came = format!("{:?} {}", request.method, request.url);
        match (world.script.pop_front(), &mut world.server) {
            (Some((method, url_part, outcome)), _) => {
                let fits = method == request.method && request.url.contains(&url_part);
                assert!(fits, "expected {method:?} {url_part}, but {came} came");
                outcome
            }
            (None, Some(server)) => server(request),
            (None, None) => panic!("expected no further request, but {came} came"),
        }
    }

    fn cache_get(&self, key: &str) -> Option<Vec<u8>> {
        let world = self.borrow();
        let (value, expiry) = world.cache.get(key)?;
        (world.elapsed < *expiry).then(|| value.clone())
    }

    fn cache_put(&self, key: &str, value: &[u8], ttl: Duration) {
        let world = &mut *self.borrow_mut();
        world.cache.insert(key.into(), (value.into(), world.elapsed.saturating_add(ttl)));
    }

    fn cache_remove(&self, key: &str) {
        self.borrow_mut().cache.remove(key);
    }

    fn now(&self) -> SystemTime {
        SystemTime::UNIX_EPOCH + START + self.borrow().elapsed
    }

    /// A linear congruential sequence, so that tests repeat.
    fn random(&self, count: usize) -> Vec<u8> {
        let state = &mut self.borrow_mut().random_state;
        let mut next = || {
            *state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            state.to_be_bytes()[0]
        };
        (0..count).map(|_| next()).collect()
    }

    fn env(&self, name: &str) -> Option<String> {
        self.borrow().env.get(name).cloned()
    }

    fn log(&self, level: Level, message: &str) {
        self.borrow_mut().logs.push((level, message.into()));
    }

    fn read_token_file(&self, secret_key: &str) -> Result<Vec<u8>, String> {
        self.borrow().token_files.get(secret_key).cloned().ok_or_else(|| "no such file".into())
    }

    fn error_below(&self) -> Option<Error> {
        self.borrow_mut().error_below.take()
    }
}

/// Lies below an overlay under test. A Machine has a running VM if it has a provider ID.
pub(crate) struct PracticeDriver;

impl PracticeDriver {
    fn answer<T>(context: &Context, value: T) -> Result<T> {
        context.host.error_below().map_or(Ok(value), Err)
    }
}

impl Driver for PracticeDriver {
    fn describe() -> Description {
        Description::new("practice", "0")
    }

    fn validate(_: &Context, _: &Class) -> Validation {
        Validation::new()
    }

    fn create(context: &Context, _: &Class, machine: &Machine, _: &Launch) -> Result<CreateStep> {
        let id = machine.provider_id.clone().unwrap_or(format!("practice:///{}", machine.name));
        Self::answer(context, CreateStep::done(Vm::new(id, VmState::Running)))
    }

    fn initialize(context: &Context, _: &Class, _: &Machine) -> Result<InitializeStep> {
        Self::answer(context, InitializeStep::done())
    }

    fn status(context: &Context, _: &Class, machine: &Machine) -> Result<Option<Vm>> {
        Self::answer(context, machine.provider_id.as_ref().map(|id| Vm::new(id, VmState::Running)))
    }

    fn delete(context: &Context, _: &Class, machine: &Machine) -> Result<DeleteStep> {
        let deleted = |id: String| DeleteStep::deleted(vec![id]);
        Self::answer(
            context,
            machine.provider_id.clone().map_or(DeleteStep::nothing_found(), deleted),
        )
    }

    fn list(context: &Context, _: &Class) -> Result<Vec<ListedMachine>> {
        Self::answer(context, Vec::new())
    }
}
