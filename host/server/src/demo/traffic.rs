//! The demo's posts and visitors. The visitors are ordinary HTTP clients.

use std::net::SocketAddr;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http_body_util::{BodyExt, Empty};
use hyper::{Method, Request};
use hyper_util::client::legacy::Client;
use hyper_util::rt::TokioExecutor;
use itertools::iproduct;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use thumbup_backends::error::Result;
use thumbup_backends::tasks;
use thumbup_store::{Draft, PostId};
use tokio::sync::{Semaphore, mpsc};
use tokio::time::{Instant, MissedTickBehavior};

use super::reactions;
use crate::app::App;
use crate::http::credentials::ApiKey;

const ANGLES: [&str; 12] = [
    "A beginner's guide to",
    "What a year taught me about",
    "The case against",
    "Ten photos of",
    "The hidden cost of",
    "A short history of",
    "Why I gave up",
    "The physics of",
    "In praise of",
    "Common mistakes in",
    "A weekend of",
    "The quiet return of",
];
#[rustfmt::skip]
const SUBJECTS: [&str; 50] = [
    "sourdough", "night trains", "tide pools", "film cameras", "cold brew", "bouldering",
    "beekeeping", "fountain pens", "city cycling", "bonsai", "chess openings", "home labs",
    "bird watching", "kayaking", "pottery", "street food", "star trails", "vinyl records",
    "trail running", "bookbinding", "heat pumps", "origami", "foraging", "ham radio", "kimchi",
    "lighthouses", "model railways", "wild swimming", "woodturning", "paper maps", "rooftop gardens",
    "jazz piano", "crosswords", "ice fishing", "calligraphy", "tiny houses", "sailing", "quilting",
    "espresso", "fossil hunting", "drum machines", "kite surfing", "composting", "stained glass",
    "board games", "ramen", "telescopes", "knitting", "canal boats", "pixel art",
];
const POSTS: usize = ANGLES.len() * SUBJECTS.len();

const TICK: Duration = Duration::from_millis(20);
const USUAL_PER_SECOND: f64 = 400.0;
const REACTIONS_PER_SECOND: f64 = 120.0;
const PEAK_PER_SECOND: f64 = 1_200.0;
/// A post goes viral this often.
const CYCLE: Duration = Duration::from_secs(40);
const FIRST_SURGE: Duration = Duration::from_secs(4);
const RISE_SECONDS: f64 = 4.0;
const MAX_IN_FLIGHT: usize = 64;
/// The posts of the dashboard's "Try it". Nobody visits them, so that they are cold until they go viral.
const UNVISITED: [usize; 2] = [91, 92];
/// Far from the users who can log in, whose likes must be their own.
const VISITORS: Range<u32> = 100_001..105_001;

pub(super) async fn create_posts(app: &App) -> Result<()> {
    let mut titles: Vec<_> = iproduct!(ANGLES, SUBJECTS).map(|(a, s)| format!("{a} {s}")).collect();
    fastrand::Rng::with_seed(1).shuffle(&mut titles);
    let posts = (1..).filter_map(PostId::new).zip(titles).map(|(id, title)| {
        let (content, cover_img) = (format!("{title}: a sample post."), cover(id));
        (id, Draft { title, content, cover_img, ..Draft::default() })
    });
    app.writer.create_posts(&posts.collect::<Vec<_>>()).await
}

/// A picture that needs no server.
fn cover(post: PostId) -> String {
    let hue = post.get() * 47 % 360;
    let svg = format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='640' height='360' viewBox='0 0 16 9'>\
         <path d='M0 0h16v9H0z' fill='hsl({hue},60%,80%)'/><circle cx='12' cy='3' r='1' fill='white'/>\
         <path d='M0 9l5-5 3 3 2-2 6 4z' fill='hsl({hue},40%,45%)'/></svg>"
    );
    format!("data:image/svg+xml,{}", utf8_percent_encode(&svg, NON_ALPHANUMERIC))
}

/// A post from `viral_posts` goes viral at once.
pub(super) async fn run(address: SocketAddr, key: ApiKey, mut viral_posts: mpsc::Receiver<PostId>) {
    let client = Client::builder(TokioExecutor::new()).build_http();
    let in_flight = Arc::new(Semaphore::new(MAX_IN_FLIGHT));
    let mut ticks = tokio::time::interval(TICK);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Skip);
    let any_post = || fastrand::usize(100..=POSTS);
    let (mut viral_post, mut surge_start) = (any_post(), Instant::now() + FIRST_SURGE);
    loop {
        let now = ticks.tick().await;
        if let Ok(post) = viral_posts.try_recv() {
            (viral_post, surge_start) = (post.get() as usize, now);
        } else if now > surge_start + CYCLE {
            (viral_post, surge_start) = (any_post(), now);
        }
        let seconds = (now - surge_start).as_secs_f64();
        let visits = |per_second: f64| (per_second * TICK.as_secs_f64() + fastrand::f64()) as usize;
        let usual = (0..visits(USUAL_PER_SECOND)).map(|_| popular_post());
        let usual = usual.filter(|post| !UNVISITED.contains(post)).map(|post| visit(post, 0.05));
        let viral = (0..visits(surge(seconds))).map(|_| visit(viral_post, 0.2));
        let others = (0..visits(REACTIONS_PER_SECOND)).map(|_| reactions::visit());
        for (method, path) in others.chain(usual).chain(viral) {
            let Ok(permit) = in_flight.clone().try_acquire_owned() else { break };
            let response = client.request(request(address, &key, method, &path));
            tasks::job("demo visit", async move {
                // Read to the end, so that the connection can be used again.
                if let Ok(response) = response.await {
                    let _ = response.into_body().collect().await;
                }
                drop(permit);
            });
        }
    }
}

/// A post's chance is about 1 / id.
fn popular_post() -> usize {
    ((POSTS + 1) as f64).powf(fastrand::f64()) as usize
}

/// Requests a second for the viral post: a steep rise, and a long tail.
fn surge(seconds: f64) -> f64 {
    let x = seconds / RISE_SECONDS;
    PEAK_PER_SECOND * x * (1.0 - x).exp()
}

fn visit(post: usize, like_share: f64) -> (Method, String) {
    let (method, path) = match fastrand::f64() / like_share {
        ..0.95 => (Method::PUT, "/like"),
        ..1.0 => (Method::DELETE, "/like"),
        _ => (Method::GET, ""),
    };
    (method, format!("/v1/posts/{post}{path}"))
}

fn request(address: SocketAddr, key: &ApiKey, method: Method, path: &str) -> Request<Empty<Bytes>> {
    let mut request = Request::builder().uri(format!("http://{address}{path}"));
    if method != Method::GET {
        request = request
            .header("authorization", format!("Bearer {}", key.reveal()))
            .header("x-user-id", fastrand::u32(VISITORS));
    }
    request.method(method).body(Empty::new()).expect("the address and the key are valid")
}
