//! The signals that end a command.

/// Which signals end it. Each variant adds one to those before it, and its value is their number.
#[derive(Clone, Copy)]
pub(super) enum Stop {
    /// SIGTERM and SIGINT.
    Asked = 2,
    /// SIGHUP too. Not for `serve`, since listening for it defeats `nohup`.
    AlsoHangUp,
    /// SIGTSTP too, since Redis would hold MONITOR's output for a suspended reader, without a limit.
    AlsoSuspend,
}

/// Listens from the moment it is called.
#[cfg(unix)]
pub(super) fn stop_signal(stop: Stop) -> std::io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let numbers = &[libc::SIGTERM, libc::SIGINT, libc::SIGHUP, libc::SIGTSTP][..stop as usize];
    let signals = numbers.iter().map(|&number| signal(SignalKind::from_raw(number)));
    let mut signals = signals.collect::<std::io::Result<Vec<_>>>()?;
    Ok(async move {
        futures_util::future::select_all(signals.iter_mut().map(|s| Box::pin(s.recv()))).await;
    })
}

#[cfg(not(unix))]
pub(super) fn stop_signal(_: Stop) -> std::io::Result<impl Future<Output = ()>> {
    Ok(async { drop(tokio::signal::ctrl_c().await) })
}

/// Calls `act` at each SIGHUP from now on, for as long as the result is polled.
#[cfg(unix)]
pub(super) fn on_hang_up(mut act: impl FnMut()) -> std::io::Result<impl Future<Output = ()>> {
    let mut signal = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::hangup())?;
    Ok(async move {
        while signal.recv().await.is_some() {
            act();
        }
    })
}

#[cfg(not(unix))]
pub(super) fn on_hang_up(_: impl FnMut()) -> std::io::Result<impl Future<Output = ()>> {
    Ok(std::future::pending())
}
