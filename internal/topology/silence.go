package topology

import (
	"slices"
	"time"
)

const (
	// The Nodes of one hypervisor fell silent together if they did so within this time of
	// the last. Kubernetes notices each by its own Lease, so they are up to 15 s apart.
	togetherWithin = time.Minute
	// Nodes elsewhere share the fault if they fell silent within this time of those.
	sameFaultWithin = 5 * time.Minute
)

// Silence is that of a Node whose kubelet has stopped reporting.
type Silence struct {
	Since time.Time
	// IsExplained is set if it says nothing about the Node's hypervisor, as when its server was stopped.
	IsExplained bool
}

// SilentHypervisor is one whose Nodes have all stopped reporting.
type SilentHypervisor struct {
	Hypervisor, Project string
	// Nodes leave out those whose silence is explained.
	Nodes []string
	// Since is when the last of them fell silent.
	Since time.Time
	// Alibi is why it is not suspected of having failed. If it is empty, it is suspected, which is never proof.
	Alibi Alibi
	// WholeZone names its zone if no Node there reports, so that it may be the zone that has failed.
	WholeZone string
}

// Alibi completes "its Nodes are silent, but ".
type Alibi string

// The reasons not to suspect a hypervisor.
const (
	OnlyOneNode   Alibi = "one Node is too few to tell"
	NotTogether   Alibi = "they did not fall silent together"
	ClusterUnwell Alibi = "so is much of the cluster"
	ZoneUnwell    Alibi = "so is much of their zone"
)

// SilentHypervisors takes the silent Nodes by name. The Nodes must be sorted, as NodesOf returns them.
func SilentHypervisors(nodes []Node, silences map[string]Silence) []SilentHypervisor {
	if len(silences) == 0 {
		return nil
	}
	nodes = where(nodes, func(n Node) bool { return !silences[n.Name].IsExplained })
	among := peers{cluster: attendanceOf(nodes, silences), workers: attendanceOf(where(nodes, isWorker), silences)}
	byHost := map[host][]Node{}
	byZone := map[zoneName][]Node{}
	for _, n := range nodes {
		byHost[n.host] = append(byHost[n.host], n)
		byZone[novaZoneOf(n)] = append(byZone[novaZoneOf(n)], n)
	}
	zones := map[zoneName]attendance{}
	for name, inZone := range byZone {
		zones[name] = attendanceOf(inZone, silences)
	}

	var all []SilentHypervisor
	for _, n := range nodes {
		onHost := byHost[n.host]
		if isFirstOfHost := n.Name == onHost[0].Name; !isFirstOfHost || n.host.id == "" {
			continue
		}
		own := attendanceOf(onHost, silences)
		if own.reporting > 0 {
			continue
		}
		among.zone = zones[novaZoneOf(n)]
		alibi := alibiOf(own, attendanceOf(where(onHost, isWorker), silences), among)
		h := SilentHypervisor{Hypervisor: n.host.id, Project: n.host.project, Nodes: names(onHost), Since: own.lastSilence(), Alibi: alibi}
		if among.zone.reporting == 0 {
			h.WholeZone = n.novaZone
		}
		all = append(all, h)
	}
	return all
}

// peers are the groups that a hypervisor's Nodes are compared with. Each includes those.
type peers struct{ cluster, workers, zone attendance }

// alibiOf takes the Nodes of a hypervisor, which are all silent, and the workers among them.
func alibiOf(own, ownWorkers attendance, among peers) Alibi {
	at := own.lastSilence()
	if len(own.silentSince) == 1 {
		return OnlyOneNode
	}
	if own.countSilentAround(at, togetherWithin) == 1 {
		return NotTogether
	}
	if among.cluster.reporting == 0 || among.cluster.sharesFaultOf(own, at) {
		return ClusterUnwell
	}
	// The control plane goes on reporting when the API server's load balancer fails.
	if among.workers.reporting == 0 && among.workers.sharesFaultOf(ownWorkers, at) {
		return ClusterUnwell
	}
	if among.zone.sharesFaultOf(own, at) {
		return ZoneUnwell
	}
	return ""
}

func isWorker(n Node) bool { return !n.IsControlPlane }

type zoneName struct{ region, zone string }

func novaZoneOf(n Node) zoneName { return zoneName{n.novaRegion, n.novaZone} }

// attendance is how many of some Nodes report, and since when each of the others has not.
type attendance struct {
	reporting int
	// silentSince is sorted.
	silentSince []time.Time
}

func attendanceOf(nodes []Node, silences map[string]Silence) attendance {
	var a attendance
	for _, n := range nodes {
		if silence, isSilent := silences[n.Name]; isSilent {
			a.silentSince = append(a.silentSince, silence.Since)
		} else {
			a.reporting++
		}
	}
	slices.SortFunc(a.silentSince, time.Time.Compare)
	return a
}

func (a attendance) countSilentAround(at time.Time, margin time.Duration) int {
	first, _ := slices.BinarySearchFunc(a.silentSince, at.Add(-margin), time.Time.Compare)
	end, _ := slices.BinarySearchFunc(a.silentSince, at.Add(margin+time.Nanosecond), time.Time.Compare)
	return end - first
}

func (a attendance) lastSilence() time.Time { return a.silentSince[len(a.silentSince)-1] }

// sharesFaultOf reports whether more than a third of the Nodes other than one hypervisor's fell
// silent at about a time. Those that went at other times have other faults, and do not count.
func (a attendance) sharesFaultOf(own attendance, at time.Time) bool {
	alsoSilent := a.countSilentAround(at, sameFaultWithin) - own.countSilentAround(at, sameFaultWithin)
	return 2*alsoSilent > a.reporting
}
