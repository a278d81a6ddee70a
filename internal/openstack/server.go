package openstack

import (
	"bytes"
	"encoding/json"
	"errors"
	"net/netip"
	"slices"
	"time"
)

// Status is a server's state as Nova reports it.
type Status string

// The statuses that the controller tells apart.
const (
	Active           Status = "ACTIVE"
	Building         Status = "BUILD"
	Rebooting        Status = "REBOOT"
	HardRebooting    Status = "HARD_REBOOT"
	Migrating        Status = "MIGRATING"
	Failed           Status = "ERROR"
	Stopped          Status = "SHUTOFF"
	Paused           Status = "PAUSED"
	Suspended        Status = "SUSPENDED"
	Shelved          Status = "SHELVED"
	ShelvedOffloaded Status = "SHELVED_OFFLOADED"
	SoftDeleted      Status = "SOFT_DELETED"
	Deleted          Status = "DELETED"
	// Unknown is a server whose cell or host does not answer.
	Unknown Status = "UNKNOWN"
)

// IsNotRunning reports whether a server in this state can answer no packet.
func (s Status) IsNotRunning() bool {
	switch s {
	case Stopped, Paused, Suspended, Shelved, ShelvedOffloaded, SoftDeleted, Deleted:
		return true
	default:
		return false
	}
}

// PowerState is what the hypervisor last told Nova of a server.
type PowerState int

// PoweredOff is Nova's SHUTDOWN.
const PoweredOff PowerState = 4

// Server is the part of a Nova server that the controller uses. The SDK's type
// is several times the size, and loses the order of the networks.
type Server struct {
	ID        string
	Name      string
	ProjectID string
	Status    Status
	// TaskState is what Nova is doing to the server, such as powering-on. It is empty if nothing.
	TaskState  string
	PowerState PowerState
	// LaunchedAt is when it was last created on a host, as by an evacuation, on Nova's clock. It is zero if never.
	LaunchedAt time.Time
	// UpdatedAt is when its record last changed, on that clock too.
	UpdatedAt time.Time
	HostID    string
	Zone      string
	FlavorID  string
	// Hostname is the metadata item of that name.
	Hostname  string
	AccessIPs []netip.Addr
	// Addresses are in Nova's order, which lists the first interface first.
	Addresses []Address
}

// Address is an IP address on a named network.
type Address struct {
	Network    string
	IP         netip.Addr
	IsFloating bool
}

// Clone returns a copy that shares no memory with s.
func (s Server) Clone() Server {
	s.AccessIPs = slices.Clone(s.AccessIPs)
	s.Addresses = slices.Clone(s.Addresses)
	return s
}

// launchTimeLayout is in UTC. Parsing also accepts the fraction of a second.
const launchTimeLayout = "2006-01-02T15:04:05"

// serverRecord is a server on the wire.
type serverRecord struct {
	ID         string     `json:"id"`
	Name       string     `json:"name"`
	TenantID   string     `json:"tenant_id"`
	Status     Status     `json:"status"`
	HostID     string     `json:"hostId"`
	Zone       string     `json:"OS-EXT-AZ:availability_zone"`
	TaskState  string     `json:"OS-EXT-STS:task_state"`
	PowerState PowerState `json:"OS-EXT-STS:power_state"`
	LaunchedAt string     `json:"OS-SRV-USG:launched_at"`
	Updated    string     `json:"updated"`
	Flavor     struct {
		ID           string     `json:"id"`
		OriginalName string     `json:"original_name"`
		ExtraSpecs   extraSpecs `json:"extra_specs"`
	} `json:"flavor"`
	Metadata   map[string]string `json:"metadata"`
	AccessIPv4 string            `json:"accessIPv4"`
	AccessIPv6 string            `json:"accessIPv6"`
	Addresses  orderedAddresses  `json:"addresses"`
}

func (r *serverRecord) server() Server {
	s := Server{
		ID: r.ID, Name: r.Name, ProjectID: r.TenantID, Status: r.Status, TaskState: r.TaskState, PowerState: r.PowerState,
		HostID: r.HostID, Zone: r.Zone, FlavorID: r.Flavor.ID,
		Hostname: r.Metadata["hostname"], Addresses: r.Addresses,
	}
	s.UpdatedAt, _ = time.Parse(time.RFC3339, r.Updated)         // The stub for a down cell has none.
	s.LaunchedAt, _ = time.Parse(launchTimeLayout, r.LaunchedAt) // It is null while the server is being built.
	for _, text := range []string{r.AccessIPv4, r.AccessIPv6} {
		if ip, err := netip.ParseAddr(text); err == nil {
			s.AccessIPs = append(s.AccessIPs, ip)
		}
	}
	return s
}

type orderedAddresses []Address

func (a *orderedAddresses) UnmarshalJSON(data []byte) error {
	*a = nil
	decoder := json.NewDecoder(bytes.NewReader(data))
	start, err := decoder.Token()
	if err != nil || start == nil {
		return err
	}
	if start != json.Delim('{') {
		return errors.New("a server's addresses are not an object")
	}
	for decoder.More() {
		key, err := decoder.Token()
		if err != nil {
			return err
		}
		network, _ := key.(string)
		var entries []struct {
			Addr string `json:"addr"`
			Type string `json:"OS-EXT-IPS:type"`
		}
		if err := decoder.Decode(&entries); err != nil {
			return err
		}
		for _, entry := range entries {
			if ip, err := netip.ParseAddr(entry.Addr); err == nil {
				*a = append(*a, Address{Network: network, IP: ip, IsFloating: entry.Type == "floating"})
			}
		}
	}
	return nil
}
