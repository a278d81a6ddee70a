package model

import (
	"cmp"
	"net/netip"
	"strings"
)

// Membership is the Nodes that traffic goes to. With no Members it is in doubt,
// and whatever is there stays.
type Membership struct {
	Members []Member
	// Kept are Nodes that keep what they have, and get nothing new: those that
	// have no address just now, and those that are being drained.
	Kept []Node
}

// Node is a Node that may get a Service's traffic.
type Node struct {
	Name, ServerID string
	// Zone and HostID are empty if they are not known.
	Zone, HostID string
	// Addresses are the internal ones and then the external. There are none until the Node is initialized.
	Addresses []netip.Addr
}

// AddressIn returns the Node's address in a subnet or, for a Node that is reached
// through a router, its first of a family. It is the zero address if there is none.
func (n Node) AddressIn(subnet netip.Prefix, family Family) netip.Addr {
	return cmp.Or(Find(n.Addresses, subnet.Contains), family.FirstOf(n.Addresses))
}

// Member is a Node, the address that it is reached at, and its role in one pool.
type Member struct {
	NodeName, ServerID string
	Zone, HostID       string
	Address            netip.Addr
	// SubnetID is empty unless it has to be that of the Node's port, whatever the pool's is.
	SubnetID string
	// AssumedSubnetID is set for a Node whose server is unknown. It is the subnet on which Address means that Node.
	AssumedSubnetID string

	Role Role
	// Because says why it is not Active. It follows "Node <name> ".
	Because string
	// CouldServe is set if it is Absent only because of max-members.
	CouldServe bool
	// KeepsRole is set if nothing shows that the member should change. If the pool has
	// it, it stays as it is, and otherwise it gets Role. If that would leave the pool
	// with no active member, all such members become active.
	KeepsRole bool
}

// hasPort reports whether a port with the member's address is the member's. Networks can have the same addresses.
func (m Member) hasPort(port *NeutronPort) bool {
	if m.ServerID != "" {
		return port.IsAttachedTo(m.ServerID)
	}
	isServers := strings.HasPrefix(port.DeviceOwner, "compute:")
	return isServers && m.AssumedSubnetID != "" && port.SubnetOf(m.Address) == m.AssumedSubnetID
}

// Role says whether a Member gets new connections.
type Role int

const (
	// Active members share them.
	Active Role = iota
	// Backup members get them only while the monitor finds every active member down.
	Backup
	// Absent members are left out of the pool.
	Absent
)
