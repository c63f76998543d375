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
	misses := flags.Bool("misses", false, "list the cases whose verdict differs from their label")
	if err := flags.Parse(args); err != nil || flags.NArg() != 1 {
		return errors.New("usage: accuracy [-misses] CORPUS.jsonl")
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

	// With no Profiles, all but Kubernetes' own kinds get the generic rule.
	generic := slices.DeleteFunc(judge(ctx, &profile.Set{}, corpus), func(r result) bool { return r.got.Rule != "generic" })
	shipped := judge(ctx, profile.NewSet(nil, nil), corpus)
	if *misses {
		printMisses(out, shipped)
	}

	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "RULES\tVENDORS\tEXACT\tFALSE-READY\tRECOGNISED\tFALSE-STOP")
	row := func(rules, part string, results []result, counts func(result) bool) {
		s := scoreOf(results, counts)
		fmt.Fprintf(table, "%s\t%s (%d)\t%s\t%s\t%s\t%s\n", rules, part, len(s.vendors), s.exact, s.falseReady, s.recognised, s.falseStop)
	}
	row("all", "all", shipped, everyResult)
	row("generic", "all", generic, everyResult)
	for fold := range folds {
		row("generic", fmt.Sprint("fold ", fold+1), generic, func(r result) bool { return r.vendor().fold() == fold })
	}
	return table.Flush()
}

func everyResult(result) bool { return true }

func printMisses(out io.Writer, results []result) {
	for _, r := range results {
		if !r.exact() {
			fmt.Fprintf(out, "%s: labelled %s, judged %s by %s: %s\n", r.ID, r.Expected, r.got.State, r.got.Rule, r.got.Message)
		}
	}
}
