package simcloud

import (
	"fmt"
	"net/http"
	"strings"
)

func noSuchFlavor(id string) answer {
	return failure(http.StatusNotFound, "itemNotFound", fmt.Sprintf("Flavor %s could not be found.", id))
}

func (c *Cloud) showFlavor(id string, version int) answer {
	flavor, exists := c.flavors[id]
	if !exists {
		return noSuchFlavor(id)
	}
	view := object{"id": flavor.ID, "name": flavor.Name, "vcpus": 1, "ram": 2048, "disk": 20, "swap": ""}
	if version >= specsInFlavor {
		view = c.withExtraSpecs(flavor, view)
	}
	return ok(object{"flavor": view}, 1)
}

func (c *Cloud) showExtraSpecs(id string) answer {
	if c.settings.ForbidsExtraSpecs {
		return failure(http.StatusForbidden, "forbidden", "Policy doesn't allow os_compute_api:os-flavor-extra-specs:index to be performed.")
	}
	flavor, exists := c.flavors[id]
	if !exists {
		return noSuchFlavor(id)
	}
	return ok(c.withExtraSpecs(flavor, object{}), 1)
}

// withExtraSpecs adds a flavor's extra specs to an answer, unless the policy forbids them.
func (c *Cloud) withExtraSpecs(flavor Flavor, view object) object {
	if c.settings.ForbidsExtraSpecs {
		return view
	}
	specs := object{}
	for spec := range strings.FieldsSeq(flavor.ExtraSpecs) {
		key, value, _ := strings.Cut(spec, "=")
		specs[key] = value
	}
	view["extra_specs"] = specs
	return view
}
