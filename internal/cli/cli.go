// Package cli has the commands for operators, and prints their results. The commands
// use the controllers' own code, over connections that refuse to write. Only cleanup --delete gets one that does.
package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/klog/v2"
)

// The exit codes.
const (
	exitFine      = 0
	exitCannotRun = 1
	exitFailed    = 2
)

// errCheckFailed ends a command whose result has been printed, and holds a failure.
var errCheckFailed = errors.New("a check failed")

// action is the work of a command.
type action func(context.Context, *session) (result, error)

// result is printed as text or as JSON.
type result interface {
	print(*printer)
	hasFailed() bool
}

func commands(controller Controller) []*cobra.Command {
	return []*cobra.Command{doctorCommand(), topologyCommand(), planCommand(controller), cleanupCommand()}
}

// IsCommand reports whether the first argument of the program names a command.
func IsCommand(name string) bool {
	return slices.ContainsFunc(commands(Controller{}), func(cmd *cobra.Command) bool { return cmd.Name() == name })
}

// Summary lists the commands, for the program's help.
func Summary() string {
	lines := []string{"Commands, which have a --help of their own. Only cleanup --delete changes anything:"}
	for _, cmd := range commands(Controller{}) {
		lines = append(lines, fmt.Sprintf("  %-9s %s", cmd.Name(), cmd.Short))
	}
	return strings.Join(lines, "\n")
}

// Main runs the command in args[0], and returns the exit code.
func Main(program string, args []string, controller Controller) int {
	klog.SetLogger(logr.Discard()) // The controllers' log would only repeat the result.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	return run(ctx, program, args, controller, os.Stdout, os.Stderr)
}

func run(ctx context.Context, program string, args []string, controller Controller, stdout, stderr io.Writer) int {
	// cobra gives every command the global flags, where the framework has put a --version that only it obeys.
	pflag.CommandLine = pflag.NewFlagSet(program, pflag.ContinueOnError)

	// The commands have a root of their own. Under the framework's command they
	// would inherit its help, which lists every flag of the controller.
	root := &cobra.Command{Use: program, SilenceErrors: true, SilenceUsage: true}
	root.AddCommand(commands(controller)...)
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)
	root.SetHelpFunc(printHelp)
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %s --help", err, nameOf(cmd))
	})

	err := root.ExecuteContext(ctx)
	if err == nil {
		return exitFine
	}
	if errors.Is(err, errCheckFailed) {
		return exitFailed
	}
	// Escape each line by itself, so that a list of errors in a file keeps its lines.
	for line := range strings.SplitSeq("Error: "+err.Error(), "\n") {
		_, _ = fmt.Fprintln(stderr, escapeUnprintable(line))
	}
	return exitCannotRun
}

// nameOf returns a name such as "doctor node".
func nameOf(cmd *cobra.Command) string {
	return strings.TrimPrefix(cmd.CommandPath(), cmd.Root().Name()+" ")
}

func noArguments(cmd *cobra.Command, args []string) error {
	if len(args) > 0 {
		return fmt.Errorf("%s takes no arguments, and got %q", nameOf(cmd), args)
	}
	return nil
}

// oneArgument is for a command whose Use is its name and that of its argument.
func oneArgument(cmd *cobra.Command, args []string) error {
	if len(args) != 1 {
		return fmt.Errorf("%s takes one argument,%s, and got %q", nameOf(cmd), strings.TrimPrefix(cmd.Use, cmd.Name()), args)
	}
	return nil
}

// setAction adds the flags that all commands have, and makes a command print the result of an action.
func setAction(cmd *cobra.Command, act action) {
	s := &session{}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&s.kubeconfig, "kubeconfig", "", "the kubeconfig `file`; else $KUBECONFIG, ~/.kube/config, or the pod's own account")
	flags.StringVar(&s.context, "context", "", "the `name` of a context in the kubeconfig")
	format := flags.StringP("output", "o", "text", "the `format`: text or json")

	if cmd.Args == nil {
		cmd.Args = noArguments
	}
	cmd.RunE = func(*cobra.Command, []string) error {
		if *format != "text" && *format != "json" {
			return fmt.Errorf("--output must be text or json, and is %q", *format)
		}
		ctx, cancel := context.WithCancel(cmd.Context())
		defer cancel()

		s.progress = startProgress(cmd.ErrOrStderr())
		r, err := act(ctx, s)
		s.progress.stop()
		if err != nil || ctx.Err() != nil {
			return cmp.Or(err, ctx.Err())
		}
		if err := write(cmd.OutOrStdout(), *format, r); err != nil {
			return err
		}
		if r.hasFailed() {
			return errCheckFailed
		}
		return nil
	}
}

const helpFormat = `%s
%s

Examples:
%s

Flags:
%s
%s Exit code: 0 if fine or with warnings, 2 if a check failed, 1 if it could not run.
`

// printHelp prints a command's help. $0 in its examples stands for the program.
func printHelp(cmd *cobra.Command, _ []string) {
	const width = 110
	_ = cmd.Flags().MarkHidden("help") // It fails only if there is no such flag.
	examples := strings.ReplaceAll(cmd.Example, "$0", cmd.Root().Name())
	effect := "It changes nothing."
	if cmd.Flags().Lookup("delete") != nil {
		effect = "Only --delete changes anything."
	}
	cmd.Printf(helpFormat, cmd.Short, cmd.Long, examples, cmd.Flags().FlagUsagesWrapped(width), effect)
}
