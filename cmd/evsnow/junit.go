package main

import (
	"encoding/xml"
	"os"
	"strings"

	"github.com/spf13/cobra"
)

// A junitCase is one mapping's result, as CI servers read it. A failure is a wrong result, and an error is none.
type junitCase struct {
	Class   string        `xml:"classname,attr"`
	Name    string        `xml:"name,attr"`
	Failure *junitMessage `xml:"failure"`
	Error   *junitMessage `xml:"error"`
	Skipped *junitMessage `xml:"skipped"`
	Output  string        `xml:"system-out,omitempty"`
}

type junitMessage struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

// messageOf is nil for no lines.
func messageOf(lines ...string) *junitMessage {
	if len(lines) == 0 || lines[0] == "" {
		return nil
	}
	return &junitMessage{lines[0], strings.Join(lines, "\n")}
}

type junitSuite struct {
	Name     string      `xml:"name,attr"`
	Tests    int         `xml:"tests,attr"`
	Failures int         `xml:"failures,attr"`
	Errors   int         `xml:"errors,attr"`
	Skipped  int         `xml:"skipped,attr"`
	Cases    []junitCase `xml:"testcase"`
}

func junitFlag(c *cobra.Command, file *string) {
	c.Flags().StringVar(file, "junit", "", "also save the result, as JUnit XML, in this `file`")
}

// saveJUnit does nothing if file is empty.
func saveJUnit(file, command string, cases []junitCase) error {
	if file == "" {
		return nil
	}
	suite := junitSuite{Name: "evsnow " + command, Tests: len(cases), Cases: cases}
	for i, c := range cases {
		cases[i].Class = "evsnow." + command
		switch {
		case c.Error != nil:
			suite.Errors++
		case c.Failure != nil:
			suite.Failures++
		case c.Skipped != nil:
			suite.Skipped++
		}
	}
	content, err := xml.MarshalIndent(struct {
		XMLName xml.Name   `xml:"testsuites"`
		Suite   junitSuite `xml:"testsuite"`
	}{Suite: suite}, "", "  ")
	if err != nil {
		return err
	}
	return os.WriteFile(file, []byte(xml.Header+string(content)+"\n"), 0o644)
}
