package openstack

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"time"

	"k8s.io/klog/v2"
)

const (
	// From these microversions, a server comes with its flavor, and a flavor with its extra specs.
	flavorInServerMicroversion = "2.47"
	specsInFlavorMicroversion  = "2.61"

	// specsTimeout is the longest that a separate read of extra specs holds up a Node.
	specsTimeout = 2 * time.Second
)

// Flavor is what the controller uses of one. What Nova withholds is left zero.
type Flavor struct {
	Name string
	Kind FlavorKind
	// IsIncomplete is set if the read of the extra specs failed in a way that may pass.
	IsIncomplete bool
}

// FlavorKind is the kind of machine that a flavor's extra specs ask for.
type FlavorKind int

// The kinds of flavor. It is unknown if the extra specs cannot be read.
const (
	UnknownFlavorKind FlavorKind = iota
	VirtualMachine
	BareMetal
)

// extraSpecs is nil if Nova did not send them.
type extraSpecs map[string]string

// kind tells Ironic's flavors from others. Those ask for one unit of a custom resource class,
// but so does a virtual machine with a device or a reservation. So bare metal must also
// ask for no processor or no memory, or have a class that is named for it.
func (specs extraSpecs) kind() FlavorKind {
	if specs == nil {
		return UnknownFlavorKind
	}
	hasNoProcessor := specs["resources:VCPU"] == "0" && (specs["resources:PCPU"] == "" || specs["resources:PCPU"] == "0")
	hasNoMemory := specs["resources:MEMORY_MB"] == "0"
	for key, amount := range specs {
		class, isCustom := strings.CutPrefix(key, "resources:CUSTOM_")
		isNamedForIt := strings.Contains(strings.ReplaceAll(class, "_", ""), "BAREMETAL")
		if isCustom && amount == "1" && (hasNoProcessor || hasNoMemory || isNamedForIt) {
			return BareMetal
		}
	}
	return VirtualMachine
}

// Flavor reads a server's flavor. One that is deleted or private cannot be read,
// but newer Novas keep a copy in the server.
func (c *Client) Flavor(ctx context.Context, server Server) (Flavor, error) {
	record, err := c.showFlavorWithSpecs(ctx, server.FlavorID)
	if isWithheld(err) {
		return c.OwnFlavor(ctx, server.ID)
	}
	if err != nil {
		return Flavor{}, err
	}
	if record.ExtraSpecs != nil {
		return Flavor{Name: record.Name, Kind: record.ExtraSpecs.kind()}, nil
	}

	// A Node can do without the extra specs, so any failure only leaves the kind unknown.
	specs, err := c.showExtraSpecs(ctx, server.FlavorID)
	if err != nil {
		klog.InfoS("Cannot read a flavor's extra specs. If it is bare metal, name it in [Labels] bare-metal-flavor", "flavor", record.Name, "err", err)
	}
	return Flavor{Name: record.Name, Kind: specs.kind(), IsIncomplete: err != nil && !isWithheld(err)}, nil
}

// OwnFlavor reads the copy that is kept in a server. It is zero on a Nova that keeps none.
func (c *Client) OwnFlavor(ctx context.Context, serverID string) (Flavor, error) {
	record, err := c.showServer(ctx, serverID, flavorInServerMicroversion)
	if hasStatus(err, http.StatusNotAcceptable) {
		return Flavor{}, nil
	}
	if err != nil {
		return Flavor{}, err
	}
	return Flavor{Name: record.Flavor.OriginalName, Kind: record.Flavor.ExtraSpecs.kind()}, nil
}

func isWithheld(err error) bool {
	return hasStatus(err, http.StatusNotFound) || hasStatus(err, http.StatusForbidden)
}

func hasStatus(err error, status int) bool {
	cause, ok := errors.AsType[*Error](err)
	return ok && cause.Status == status
}

type flavorRecord struct {
	Name       string     `json:"name"`
	ExtraSpecs extraSpecs `json:"extra_specs"`
}

// showFlavorWithSpecs asks for the extra specs in the same read, unless Nova has proved too old for that.
func (c *Client) showFlavorWithSpecs(ctx context.Context, id string) (flavorRecord, error) {
	if !c.lacksSpecsInFlavors.Load() {
		record, err := c.showFlavor(ctx, id, specsInFlavorMicroversion)
		if !hasStatus(err, http.StatusNotAcceptable) {
			return record, err
		}
		c.lacksSpecsInFlavors.Store(true)
	}
	return c.showFlavor(ctx, id, "")
}

func (c *Client) showFlavor(ctx context.Context, id, microversion string) (_ flavorRecord, err error) {
	defer c.observe("flavor_get", time.Now(), &err)
	var answer struct {
		Flavor flavorRecord `json:"flavor"`
	}
	if err := c.get(ctx, read{service: nova, path: "flavors/" + url.PathEscape(id), microversion: microversion}, &answer); err != nil {
		return flavorRecord{}, err
	}
	if answer.Flavor.Name == "" {
		return flavorRecord{}, malformed(nova, "a flavor")
	}
	return answer.Flavor, nil
}

func (c *Client) showExtraSpecs(ctx context.Context, id string) (_ extraSpecs, err error) {
	defer c.observe("flavor_extra_specs_get", time.Now(), &err)
	ctx, cancel := context.WithTimeout(ctx, specsTimeout)
	defer cancel()
	var answer struct {
		ExtraSpecs extraSpecs `json:"extra_specs"`
	}
	if err := c.get(ctx, read{service: nova, path: "flavors/" + url.PathEscape(id) + "/os-extra_specs"}, &answer); err != nil {
		return nil, err
	}
	return answer.ExtraSpecs, nil
}
