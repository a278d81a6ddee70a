// Package cli is the commands for operators. They use the controller's own code,
// over connections that refuse to write.
package cli

import (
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
	"github.com/spf13/pflag"
	"k8s.io/klog/v2"
)

// The exit codes.
const (
	exitFine      = 0
	exitCannotRun = 1
	exitFailed    = 2
)

type command struct {
	name, summary, details string
	// examples are arguments, each after a comment.
	examples [][2]string
	// flags declares the command's own, and returns what runs it.
	flags func(*pflag.FlagSet) func(context.Context, *session) (result, error)
}

// result is printed as text or as JSON.
type result interface {
	print(*printer)
	hasFailed() bool
}

func commands() []command { return []command{doctorCommand(), topologyCommand(), planCommand()} }

// IsCommand reports whether the first argument of the program names a command.
func IsCommand(name string) bool {
	return slices.ContainsFunc(commands(), func(c command) bool { return c.name == name })
}

// Summary lists the commands, for the program's help.
func Summary() string {
	lines := []string{"Commands, which change nothing and have a --help of their own:"}
	for _, c := range commands() {
		lines = append(lines, fmt.Sprintf("  %-9s %s", c.name, c.summary))
	}
	return strings.Join(lines, "\n")
}

// Main runs the command in args[0], and returns the exit code.
func Main(program string, args []string) int {
	klog.SetLogger(logr.Discard()) // The controller's code logs what the result says better.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	code, err := run(ctx, program, args, os.Stdout, os.Stderr)
	if err != nil {
		// A list of errors in a file keeps its lines.
		for i, line := range strings.Split(err.Error(), "\n") {
			if i == 0 {
				line = "Error: " + line
			}
			fmt.Fprintln(os.Stderr, harmless(line))
		}
	}
	return code
}

func run(ctx context.Context, program string, args []string, stdout, stderr io.Writer) (int, error) {
	all := commands()
	c := all[slices.IndexFunc(all, func(c command) bool { return c.name == args[0] })]
	s, flags := &session{}, pflag.NewFlagSet(c.name, pflag.ContinueOnError)
	flags.SortFlags, flags.Usage = false, func() {}
	action := c.flags(flags)
	flags.StringVar(&s.kubeconfig, "kubeconfig", "", "the kubeconfig `file`; else $KUBECONFIG, ~/.kube/config, or the pod's own account")
	flags.StringVar(&s.context, "context", "", "the `name` of a context in the kubeconfig")
	format := flags.StringP("output", "o", "text", "the `format`: text or json")

	switch err := flags.Parse(args[1:]); {
	case errors.Is(err, pflag.ErrHelp):
		_, err := io.WriteString(stdout, c.help(program, flags))
		return exitFine, err
	case err != nil:
		return exitCannotRun, fmt.Errorf("%w; see %s --help", err, c.name)
	case flags.NArg() > 0:
		return exitCannotRun, fmt.Errorf("%s takes no arguments, and got %q", c.name, flags.Args())
	case *format != "text" && *format != "json":
		return exitCannotRun, fmt.Errorf("--output must be text or json, and is %q", *format)
	}

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	s.progress = startProgress(stderr)
	r, err := action(ctx, s)
	s.progress.stop()
	if err = errors.Join(ctx.Err(), err); err == nil {
		err = write(stdout, *format, r)
	}
	switch {
	case err != nil:
		return exitCannotRun, err
	case r.hasFailed():
		return exitFailed, nil
	}
	return exitFine, nil
}

func (c command) help(program string, flags *pflag.FlagSet) string {
	var examples strings.Builder
	for _, example := range c.examples {
		fmt.Fprintf(&examples, "  # %s\n  %s\n", example[0], strings.TrimSpace(program+" "+c.name+" "+example[1]))
	}
	return fmt.Sprintf("%s\n%s\n\nExamples:\n%s\nFlags:\n%s\nIt changes nothing. Exit code: 0 if fine or with warnings, 2 if a check failed, 1 if it could not run.\n",
		c.summary, c.details, &examples, flags.FlagUsagesWrapped(110))
}
