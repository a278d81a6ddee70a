# shellcheck shell=bash
# The part of openstack-lab that only a lab with a data plane needs: the sandbox,
# Open vSwitch and OVN, and the clients' namespace. It is sourced, and not run.

SWITCHING+=(ovs-db ovn-nb ovn-sb ovs-vswitchd ovn-northd ovn-controller)
CONTROLLERS+=(octavia-agent)
PACKAGES+=(openvswitch-switch ovn-central ovn-host python3-ovn-octavia-provider
	haproxy ethtool iputils-ping nftables)
DAEMON_PACKAGES+=(openvswitch-switch ovn-central ovn-host haproxy)

# ------------------------------------------------------------------ sandbox

# A lab with a data plane lives in a sandbox: network, mount and process
# namespaces with a /run of their own. Nothing in it can reach the machine's
# network, and everything in it ends with it. Its pid file lies beside $DIR,
# which does not exist yet when the sandbox is made.
SANDBOX=$DIR.sandbox

sandbox_pid() {
	local pid started
	{ read -r pid && read -r started; } 2>/dev/null <"$SANDBOX" &&
		[[ -n $started && $(started_at "$pid") == "$started" ]] && echo "$pid"
}

sandbox_is_ready() { [[ -e /proc/$1/root/run/sandbox-$1 ]]; }

open_sandbox() {
	((EUID == 0)) || die "a data plane needs root"
	mkdir -p "$(dirname "$SANDBOX")"
	# The shell is process 1, and so has to collect the orphans. $0 is the ID outside.
	# shellcheck disable=SC2016
	(cd / && exec setsid unshare --net --mount --pid --fork --kill-child --mount-proc bash -ec '
		mount -t tmpfs lab /run
		mount -t sysfs lab /sys
		mkdir /run/{openvswitch,ovn,octavia,amphora}
		ip link set lo up
		touch "/run/sandbox-$0"
		while true; do sleep 1d; done' "$BASHPID") &>/dev/null </dev/null &
	printf '%s\n' $! "$(started_at $!)" >"$SANDBOX"
	disown
	wait_until "the sandbox" sandbox_is_ready $!
}

# in_sandbox VERB ARG... runs openstack-lab again, inside, and does not return.
in_sandbox() {
	local pid enter
	if [[ $1 == up ]] && ! sandbox_pid >/dev/null; then open_sandbox; fi
	pid=$(sandbox_pid) || die "the lab is down; run 'openstack-lab up'"
	enter=(nsenter --target "$pid" --net --mount --pid="/proc/$pid/ns/pid_for_children" --wdns="$PWD"
		env OPENSTACK_LAB_INSIDE=1 "$HERE/openstack-lab" "$@")
	[[ $1 == down || $1 == wipe ]] || exec "${enter[@]}"
	"${enter[@]}"
	kill -KILL "$pid"
	rm "$SANDBOX"
	exit
}

# move_to_sandbox VERB ARG... returns only if the verb is to run in this process.
move_to_sandbox() {
	[[ -z ${OPENSTACK_LAB_INSIDE:-} ]] || return 0
	case ${1:-} in
	'' | install | env | help | -h | --help) ;;
	down | wipe)
		if sandbox_pid >/dev/null; then in_sandbox "$@"; fi
		# The sandbox is gone, so its process IDs mean nothing here.
		rm -f "$DIR"/run/*.pid "$SANDBOX"
		;;
	*) in_sandbox "$@" ;;
	esac
}

# ---------------------------------------------------------------- switching

append_data_plane_config() {
	local name
	for name in neutron octavia; do render "$name-ovn.conf" >>"$DIR/etc/$name.conf"; done
	for name in "${HOSTS[@]}"; do render nova-compute-ovn.conf >>"$DIR/etc/$name.conf"; done
}

launch_switching() {
	case $1 in
	ovs-db) spawn_ovsdb "$1" /run/openvswitch/conf.db openvswitch/vswitch /run/openvswitch/db.sock ;;
	ovn-nb | ovn-sb) spawn_ovsdb "$1" "$DIR/data/$1.db" "ovn/$1" "/run/ovn/${1/-/}_db.sock" ;;
	# Every packet passes through this process, so it must not wait behind the APIs.
	ovs-vswitchd) spawn "$1" nice -n -10 ovs-vswitchd --pidfile --disable-system ;;
	ovn-northd | ovn-controller) spawn "$1" "$1" --pidfile ;;
	esac
}

# spawn_ovsdb NAME FILE SCHEMA SOCKET
spawn_ovsdb() {
	[[ -e $2 ]] || ovsdb-tool create "$2" "/usr/share/$3.ovsschema"
	spawn "$1" ovsdb-server "$2" --remote="punix:$4"
}

# The kernel needs no Open vSwitch module: both bridges use the userspace datapath.
start_switching() {
	start ovs-db ovs-vswitchd ovn-nb ovn-sb ovn-northd
	ovs-vsctl --retry --timeout=60 init -- set Open_vSwitch . external_ids:{system-id=lab,hostname=controller} \
		external_ids:ovn-{remote=unix:/run/ovn/ovnsb_db.sock,encap-type=geneve,encap-ip=127.0.0.1} \
		external_ids:ovn-{bridge-datapath-type=netdev,bridge-mappings=public:br-ex,cms-options=enable-chassis-as-gw} \
		-- --may-exist add-br br-ex -- set Bridge br-ex datapath_type=netdev
	# ovn-controller can crash if it starts before the databases are filled in.
	wait_until "ovn-northd" ovn-nbctl --timeout=60 --wait=sb sync 2>/dev/null
	start ovn-controller
	# Neutron 21.0.0 looks for these where OVN 23.03 no longer writes them.
	ovn-sbctl --timeout=60 wait-until Chassis lab
	ovn-sbctl set Chassis lab external_ids:ovn-{bridge-mappings=public:br-ex,cms-options=enable-chassis-as-gw}
	avoid_zero_snat
	[[ -e /run/netns/outside ]] || create_outside
}

# Open vSwitch 3.1.0 aborts in its userspace connection tracker when a client
# reuses a source port, unless OVN thinks that it lacks this feature. The switch
# says otherwise each time it starts.
avoid_zero_snat() {
	local datapath
	ovs-vsctl --timeout=60 wait-until Open_vSwitch . 'datapaths!={}'
	datapath=$(ovs-vsctl get Open_vSwitch . datapaths:netdev)
	ovs-vsctl --timeout=60 set Open_vSwitch . external_ids:started="$EPOCHREALTIME" # Waits for the switch.
	ovs-vsctl set Datapath "$datapath" capabilities:ct_zero_snat=false
}

# "outside" is the gateway of the public network, and has two client addresses
# on a network that it shares with the lab's own namespace.
create_outside() {
	ip netns add outside
	# OVN remembers the gateway's MAC address across a restart.
	ip link add to-public up type veth peer public netns outside address 02:00:00:00:00:01
	ip link add to-outside up type veth peer lab netns outside
	ip -n outside -batch - <<-'BATCH'
		link set lo up
		link set public up
		link set lab up
		address add 203.0.113.1/24 dev public
		address add 198.51.100.10/24 dev lab
		address add 198.51.100.20/24 dev lab
	BATCH
	ip netns exec outside ethtool -K public tx off >/dev/null
	ip netns exec outside sysctl -qw net.ipv4.ip_forward=1
	ip address add 198.51.100.1/24 dev to-outside
	ip route add 203.0.113.0/24 via 198.51.100.10
	ovs-vsctl add-port br-ex to-public
}

# -------------------------------------------------------------------- verbs

cmd_exec() {
	local place=$1
	shift
	if [[ $place != lab ]]; then set -- "$(command -v ip)" netns exec "$place" "$@"; fi
	PATH=$OPENSTACK_LAB_CALLER_PATH exec "$@"
}
