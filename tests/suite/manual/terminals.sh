# Goes before a page's commands. Where the reader would open another terminal, this starts the
# server in the background, in place of any that the page started there before.
set -eu
declare -A running
trap 'kill "${running[@]}" 2>/dev/null || true; wait' EXIT

thumbup() {
  local port probe
  case $1 in
    serve | demo) port=$HTTP_PORT probe=(curl "127.0.0.1:$HTTP_PORT/healthz") ;;
    proxy) port=$PROXY_PORT probe=(redis-cli -e -p "$PROXY_PORT" ping) ;;
    *) "$BINARY" "$@"; return ;;
  esac
  if [[ -v running[$port] ]]; then
    kill "${running[$port]}"
    wait "${running[$port]}"
  fi
  "$BINARY" "$@" --listen "127.0.0.1:$port" &
  running[$port]=$!
  until "${probe[@]}" >/dev/null 2>&1; do
    kill -0 "${running[$port]}"
    sleep 0.1
  done
}

cargo() {
  case $* in
    'run -- '*) shift 2; thumbup "$@" ;;
    # That is the command which runs this.
    'xtask test') ;;
    *) echo "cannot run: cargo $*"; return 1 ;;
  esac
}

curl() {
  command curl --silent --show-error --fail-with-body --noproxy '*' --write-out '\n' "$@"
}
