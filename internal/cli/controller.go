package cli

import (
	"fmt"
	"path"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	cliflag "k8s.io/component-base/cli/flag"

	"github.com/openstack-ccm/openstack-ccm/internal/preview"
)

// Controller is the controller's own command line, which plan accepts too. The zero value has no flags, and runs everything.
type Controller struct {
	Flags *pflag.FlagSet
	// Running says what the flags turn on, once they have been parsed.
	Running func() (Running, error)
}

// Running says which of the controllers run.
type Running struct {
	preview.Controllers

	Services, Routes bool
}

func (c Controller) running() (Running, error) {
	if c.Running == nil {
		return Running{Controllers: preview.AllControllers, Services: true, Routes: true}, nil
	}
	return c.Running()
}

// lendFlagsTo adds the flags that a command lacks. They stay out of its help, which they would swamp.
func (c Controller) lendFlagsTo(cmd *cobra.Command) {
	if c.Flags == nil {
		return
	}
	own := cmd.Flags()
	own.SetNormalizeFunc(cliflag.WordSepNormalizeFunc)
	c.Flags.VisitAll(func(flag *pflag.Flag) {
		if own.Lookup(flag.Name) == nil && flag.Name != "help" && flag.Name != "version" {
			lent := *flag
			lent.Hidden = true
			own.AddFlag(&lent)
		}
	})
}

// noArgumentButTheProgram allows the program's path, with which many pods' arguments begin.
func noArgumentButTheProgram(cmd *cobra.Command, args []string) error {
	if len(args) > 0 && path.Base(args[0]) == cmd.Root().Name() {
		args = args[1:]
	}
	return noArguments(cmd, args)
}

// checkClusterName refuses what a pasted --cluster-name=$(CLUSTER_NAME) comes to, with quotes or without.
func checkClusterName(name string) error {
	if name == "" || strings.Contains(name, "$(") {
		return fmt.Errorf("--cluster-name is %q; if the pod takes it from a variable, give that variable's value", name)
	}
	return nil
}
