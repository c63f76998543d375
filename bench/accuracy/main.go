// Accuracy scores Interlock's verdicts against a corpus of labelled objects. docs/reference/accuracy.md gives the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"slices"
	"text/tabwriter"

	"interlock.dev/interlock/internal/profile"
)

func main() {
	if err := run(context.Background(), os.Args[1:], os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, "accuracy:", err)
		os.Exit(2)
	}
}

func run(ctx context.Context, args []string, out io.Writer) error {
	flags := flag.NewFlagSet("accuracy", flag.ExitOnError)
	tuning := flags.Bool("tuning", false, "leave out the held-out vendors and the catalogue: for work on the generic rule")
	misses := flags.Bool("misses", false, "list the cases whose verdict differs from their label")
	if err := flags.Parse(args); err != nil || flags.NArg() != 1 {
		return errors.New("usage: accuracy [-tuning] [-misses] CORPUS.jsonl")
	}
	file, err := os.Open(flags.Arg(0))
	if err != nil {
		return err
	}
	defer file.Close()
	corpus, err := readCorpus(file)
	if err != nil {
		return fmt.Errorf("%s: %w", file.Name(), err)
	}
	if *tuning {
		corpus = slices.DeleteFunc(corpus, func(e example) bool { return e.vendor().heldOut() })
	}

	// With no Profiles, all but Kubernetes' own kinds get the generic rule.
	generic := slices.DeleteFunc(judge(ctx, &profile.Set{}, corpus), func(r result) bool { return r.got.Rule != "generic" })
	shipped := generic
	if !*tuning {
		shipped = judge(ctx, profile.NewSet(nil, nil), corpus)
	}
	if *misses {
		printMisses(out, shipped)
	}

	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "RULES\tVENDORS\tEXACT\tFALSE-READY\tRECOGNISED\tFALSE-STOP")
	row := func(rules, part string, results []result, counts func(result) bool) {
		s := scoreOf(results, counts)
		fmt.Fprintf(table, "%s\t%s (%d)\t%s\t%s\t%s\t%s\n", rules, part, len(s.vendors), s.exact, s.falseReady, s.recognised, s.falseStop)
	}
	if !*tuning {
		all := func(result) bool { return true }
		row("all", "all", shipped, all)
		row("generic", "all", generic, all)
		row("generic", "held out", generic, func(r result) bool { return r.vendor().heldOut() })
	}
	row("generic", "tuning", generic, func(r result) bool { return !r.vendor().heldOut() })
	for fold := range folds {
		row("generic", fmt.Sprint("fold ", fold+1), generic, func(r result) bool { return r.vendor().fold() == fold })
	}
	return table.Flush()
}

func printMisses(out io.Writer, results []result) {
	for _, r := range results {
		if !r.exact() {
			fmt.Fprintf(out, "%s: labelled %s, judged %s by %s: %s\n", r.ID, r.Expected, r.got.State, r.got.Rule, r.got.Message)
		}
	}
}
