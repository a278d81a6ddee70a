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
	// WholeZone names its zone if no other Node is there, so that it may be the zone that has failed.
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
	cluster := attendanceOf(nodes, silences)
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
		zone := zones[novaZoneOf(n)]
		h := SilentHypervisor{Hypervisor: n.host.id, Project: n.host.project, Nodes: names(onHost), Since: own.lastSilence(), Alibi: alibiOf(own, zone, cluster)}
		if !zone.hasOthersThan(own) {
			h.WholeZone = n.novaZone
		}
		all = append(all, h)
	}
	return all
}

// alibiOf takes the Nodes of a hypervisor, which are all silent, and those of its zone and of the cluster, which include them.
func alibiOf(own, zone, cluster attendance) Alibi {
	if len(own.silentSince) == 1 {
		return OnlyOneNode
	}
	if own.countSilentAround(own.lastSilence(), togetherWithin) == 1 {
		return NotTogether
	}
	if !cluster.areOthersWell(own) {
		return ClusterUnwell
	}
	if zone.hasOthersThan(own) && !zone.areOthersWell(own) {
		return ZoneUnwell
	}
	return ""
}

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

func (a attendance) hasOthersThan(own attendance) bool {
	return a.reporting > 0 || len(a.silentSince) > len(own.silentSince)
}

// areOthersWell reports whether the Nodes other than one hypervisor's are well: some report, and at
// most a third fell silent at about the same time. Those that went at other times have other faults.
func (a attendance) areOthersWell(own attendance) bool {
	at := own.lastSilence()
	alsoSilent := a.countSilentAround(at, sameFaultWithin) - own.countSilentAround(at, sameFaultWithin)
	return a.reporting > 0 && 2*alsoSilent <= a.reporting
}
