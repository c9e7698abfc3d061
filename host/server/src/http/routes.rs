//! Which request goes where.
//!
//! One `match` routes each group. A chain of warp filters would try each route in turn, and could not
//! tell a wrong method or a bad id from an unknown path.

use std::net::IpAddr;
use std::sync::Arc;

use warp::http::HeaderMap;
use warp::http::header::ACCESS_CONTROL_REQUEST_METHOD;

use super::auth::{Caller, Claim};
use super::input::Body;
use super::limits::Limits;
use super::origins::Origins;
use super::reply::{Problem, Reply};
use super::{
    assets, dashboard, edge, hot, java, likes, live, logins, openapi, pages, posts, reactions,
    status,
};
use crate::app::App;
use crate::http::credentials::{Trust, is_provisional_token};
use crate::settings::GuestLimits;

/// A proxy would open to everyone what listens only on loopback.
const PROXY_HEADERS: [&str; 4] = ["forwarded", "via", "x-forwarded-for", "x-real-ip"];

pub(super) struct Api {
    pub(super) app: Arc<App>,
    pub(super) trust: Arc<Trust>,
    pub(super) seats: Arc<live::Seats>,
    pub(super) limits: Limits,
    pub(super) origins: Origins,
    pub(super) guest_limits: GuestLimits,
    pub(super) logs_requests: bool,
    pub(super) java_api: bool,
}

pub(super) struct Request<'a> {
    pub(super) client: IpAddr,
    /// `GET` for `HEAD` too: hyper leaves out the body.
    pub(super) method: &'a str,
    pub(super) path: &'a str,
    pub(super) query: &'a str,
    pub(super) headers: &'a HeaderMap,
}

impl Request<'_> {
    fn only(&self, method: &'static str) -> Result<(), Problem> {
        if self.method == method { Ok(()) } else { Err(Problem::wrong_method(method)) }
    }
}

impl Api {
    pub(super) async fn route(&self, request: &Request<'_>, body: impl Body) -> Reply {
        let &Request { client, method, path, headers, .. } = request;
        let claim = Claim::read(headers, &self.trust);
        if !claim.as_ref().is_ok_and(Claim::has_key) && !matches!(path, "/healthz" | "/readyz") {
            self.limits.check_address(client)?;
        }
        if method == "OPTIONS" && headers.contains_key(ACCESS_CONTROL_REQUEST_METHOD) {
            return self.origins.preflight(headers);
        }
        // All but the hot route are boxed, to keep small the future that every request moves about.
        if let Some(path) = path.strip_prefix("/v1/") {
            let caller = self.admit(claim?, request).await?;
            let reply = self.version_1(&caller, path, request, body).await;
            reply.map_err(|problem| logins::explain_missing_cookie(problem, headers))
        } else if let Some(path) = path.strip_prefix("/api/").filter(|_| self.java_api) {
            Box::pin(self.java(claim, path, request, body)).await
        } else {
            Box::pin(self.site(claim, request)).await
        }
    }

    async fn admit(&self, claim: Claim<'_>, request: &Request<'_>) -> Result<Caller, Problem> {
        let is_from_page =
            matches!(claim, Claim::Login(_) | Claim::Guest(_)) || request.path == "/v1/guests";
        if is_from_page && request.method != "GET" {
            self.origins.require_own_page(request.headers)?;
        }
        if matches!(claim, Claim::Guest(token) if is_provisional_token(token)) {
            self.limits.check_provisional_guest(request.client)?;
        }
        let caller = claim.check(&self.trust, &self.app.logins).await?.resolve(self.app.user_ids);
        caller.identity().map_or(Ok(()), |user| self.limits.check_user(user))?;
        Ok(caller)
    }

    async fn version_1(
        &self,
        caller: &Caller,
        path: &str,
        request: &Request<'_>,
        body: impl Body,
    ) -> Reply {
        let (app, &Request { client, method, query, headers, .. }) = (&self.app, request);
        let (mut segments, mut count) = ([""; 4], 0);
        for (slot, segment) in segments.iter_mut().zip(path.splitn(4, '/')) {
            (*slot, count) = (segment, count + 1);
        }
        let segments = &segments[..count];
        let (guest_limits, trust) = (self.guest_limits, &self.trust);
        let asked =
            reactions::Request { caller, method, query, headers, client, guest_limits, trust };
        if reactions::is_route(segments) {
            return reactions::route(app, segments, asked, body).await;
        }
        match (segments, method) {
            (["live", name], "GET") => Box::pin(live::open(app, &self.seats, &asked, name)).await,
            (["posts", id], "GET") => posts::get(app, caller, id.parse()?, headers).await,
            (["posts", id], "PUT") => Box::pin(posts::put(app, caller, id.parse()?, body)).await,
            (["posts", id], "DELETE") => Box::pin(posts::delete(app, caller, id.parse()?)).await,
            (["posts", _], _) => Err(Problem::wrong_method("GET, PUT, DELETE")),
            (["posts", id, "like"], "PUT" | "DELETE") => {
                Box::pin(likes::set(app, caller, id.parse()?, method == "PUT")).await
            }
            (["posts", _, "like"], _) => Err(Problem::wrong_method("PUT, DELETE")),
            (["likes"], "GET") => Box::pin(likes::lookup(app, caller, query)).await,
            (["posts"], "GET") => Box::pin(pages::posts(app, caller, query)).await,
            (["posts", id, "likers"], "GET") => {
                Box::pin(pages::likers(app, caller, id.parse()?, query)).await
            }
            (["me", "likes"], "GET") => Box::pin(pages::own_likes(app, caller, query)).await,
            (["likes" | "posts"] | ["live", _] | ["posts", _, "likers"] | ["me", "likes"], _) => {
                Err(Problem::wrong_method("GET"))
            }
            (["login"], "POST") => {
                Box::pin(logins::log_in(app, &self.trust, caller, headers)).await
            }
            (["logout"], "POST") => {
                self.origins.require_own_page(headers)?;
                Box::pin(logins::log_out(app, &self.trust, caller, headers)).await
            }
            (["login" | "logout"], _) => Err(Problem::wrong_method("POST")),
            (["edge", "reports", id], "PUT") => Box::pin(edge::report(app, caller, id, body)).await,
            (["edge", "reports", _], _) => Err(Problem::wrong_method("PUT")),
            (["hot", key, action @ ("pin" | "bar" | "purge")], _) => {
                caller.require_key()?;
                Box::pin(hot::act(app, client, method, [key, action], query)).await
            }
            (report @ (["hot"] | ["hot", "snapshot" | "rules"]), _) => {
                request.only("GET")?;
                caller.require_key()?;
                match report {
                    ["hot"] => Box::pin(hot::list(app, query)).await,
                    ["hot", "snapshot"] => hot::snapshot(app),
                    _ => hot::rules(app, |_| {}),
                }
            }
            _ => Err(Problem::no_route()),
        }
    }

    async fn java(
        &self,
        claim: Result<Claim<'_>, Problem>,
        path: &str,
        request: &Request<'_>,
        body: impl Body,
    ) -> Reply {
        request.only(match path {
            "user/login" if self.trust.dev_login => "GET",
            "user/get/login" | "blog/get" | "blog/list" => "GET",
            "thumb/do" | "thumb/undo" => "POST",
            _ => return Err(Problem::no_route()),
        })?;
        let (app, &Request { query, headers, .. }) = (&self.app, request);
        let answer = async {
            let caller = &self.admit(claim?, request).await?;
            match path {
                "user/login" if PROXY_HEADERS.iter().any(|&it| headers.contains_key(it)) => Err(
                    Problem::forbidden("a login without a password is not given through a proxy"),
                ),
                "user/login" => {
                    self.origins.require_own_page(headers)?;
                    java::log_in(app, &self.trust, query, headers).await
                }
                "user/get/login" => java::current_user(app, caller).await,
                "blog/get" => java::get(app, caller, query).await,
                "blog/list" => java::list(app, caller).await,
                _ => java::set(app, caller, body, path == "thumb/do").await,
            }
        };
        let refusal = |problem| java::refusal(logins::explain_missing_cookie(problem, headers));
        Ok(answer.await.unwrap_or_else(refusal))
    }

    /// Everything outside the APIs: the dashboard, static files, probes and metrics.
    async fn site(&self, claim: Result<Claim<'_>, Problem>, request: &Request<'_>) -> Reply {
        let &Request { method, path, query, headers, .. } = request;
        if let Some(name) = path.strip_prefix("/dashboard/") {
            let caller = self.admit(claim?, request).await?;
            return dashboard::route(&self.app, &caller, method, name, query).await;
        }
        let sample =
            || thumbup_web::demo_asset(path).filter(|_| self.app.dashboard.demo.get().is_some());
        let response = match (path, thumbup_web::asset(path).or_else(sample)) {
            ("/thumbup.js", Some(asset)) => Ok(assets::element(path, asset, headers)),
            (_, Some(asset)) => Ok(assets::file(path, asset, headers)),
            ("/healthz", _) => Ok(status::healthy()),
            ("/readyz", _) => status::ready(&self.app).await,
            ("/metrics", _) => Ok(status::metrics()),
            ("/openapi.json", _) => Ok(openapi::document()),
            _ => return Err(Problem::no_route()),
        };
        request.only("GET").and(response)
    }
}
