package cmdutil

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"interlock.dev/interlock/internal/text"
)

// Consent is the flag of every command that asks first.
type Consent bool

func (c *Consent) AddFlag(cmd *cobra.Command) {
	cmd.Flags().BoolVarP((*bool)(c), "yes", "y", false, "Do not ask first")
}

// CanConfirm fails without a terminal. Call it before any work, so that a script that forgot --yes fails at once.
func (a *App) CanConfirm() error {
	if in, ok := a.In.(*os.File); !ok || !term.IsTerminal(int(in.Fd())) {
		return Usagef("there is no terminal to ask on; pass --yes to go ahead")
	}
	return nil
}

// Confirm returns nil only if the user answers yes.
func (a *App) Confirm(ctx context.Context, question string) error {
	fmt.Fprintf(a.ErrOut, "%s [y/N] ", text.Line(question))
	answers := make(chan string, 1)
	go func() { // a read from a terminal cannot be cancelled
		line, _ := bufio.NewReader(a.In).ReadString('\n')
		answers <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case <-ctx.Done():
		fmt.Fprintln(a.ErrOut)
		return ctx.Err()
	case answer := <-answers:
		if answer != "y" && answer != "yes" {
			return errors.New("not confirmed; nothing was changed")
		}
		return nil
	}
}
