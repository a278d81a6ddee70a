package openstack

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestWhichExtraSpecsAreIronics(t *testing.T) {
	for name, c := range map[string]struct {
		specs string
		want  FlavorKind
	}{
		"as Ironic's manual has them":       {"CUSTOM_GOLD=1 VCPU=0 MEMORY_MB=0 DISK_GB=0", BareMetal},
		"no processor":                      {"CUSTOM_GOLD=1 VCPU=0", BareMetal},
		"no memory":                         {"CUSTOM_GOLD=1 MEMORY_MB=0", BareMetal},
		"only a class that is named for it": {"CUSTOM_BAREMETAL_SMALL=1", BareMetal},
		"the same, in two words":            {"CUSTOM_BARE_METAL=1", BareMetal},
		"none":                              {"", VirtualMachine},
		"a device":                          {"CUSTOM_PCI_10DE_20B5=1", VirtualMachine},
		"a device and dedicated processors": {"CUSTOM_FPGA=1 VCPU=0 PCPU=4", VirtualMachine},
		"a class that is switched off":      {"CUSTOM_BAREMETAL=0", VirtualMachine},
		"several units":                     {"CUSTOM_LLC=4 VCPU=0", VirtualMachine},
		"no processor, but no class either": {"VCPU=0", VirtualMachine},
		"one unit of a class of Nova's own": {"VGPU=1 VCPU=0", VirtualMachine},
	} {
		specs := extraSpecs{}
		for spec := range strings.FieldsSeq(c.specs) {
			class, amount, _ := strings.Cut(spec, "=")
			specs["resources:"+class] = amount
		}
		assert.Equal(t, c.want, specs.kind(), name)
	}
	assert.Equal(t, UnknownFlavorKind, extraSpecs(nil).kind())
}
