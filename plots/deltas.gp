# Deltas beside full checkpoints against one setting, with the range of the repeats. Reads: axis,
# ticks (labels for the rows' x, by their column "tick").
stats data using "x" nooutput
set xrange [STATS_min / 1.4:STATS_max * 1.4]
set logscale x
set xlabel axis." (log scale)"
array panels[3] = ["durable save, ms (log scale)", "MiB in one save (log scale)", "cold restore, ms"]
array series[2] = ["with deltas", "full checkpoint"]
set style line 1 linewidth 2.5 pointtype shape(1) linecolor rgb blue
set style line 2 linewidth 1.3 pointtype shape(2) linecolor rgb vermilion

set tmargin 6

set multiplot
do for [p = 1:3] {
    set lmargin at screen 0.06 + (p - 1) / 3.0
    set rmargin at screen 0.32 + (p - 1) / 3.0
    set title panels[p] offset 0, -0.6
    if (p < 3) { set logscale y } else { unset logscale y; set yrange [0:*] }
    of(s, name) = column("panel") == p ? only("series", s, name) : NaN
    amount(s) = of(s, "median")
    plot data using "x":(amount(1)):xtic(ticks[int(column("tick"))]) with dots notitle, \
        for [s = 2:1:-1] data using "x":(amount(s)):(of(s, "least")):(of(s, "most")) \
            with yerrorbars pointtype -1 linecolor rgb colour(s) notitle, \
        for [s = 2:1:-1] data using "x":(amount(s)) with linespoints linestyle s notitle
    unset label
}
# A key is only as wide as its plot, so it gets an empty one across the figure.
set lmargin at screen 0.01
set yrange [0:1]
unset border; unset tics; unset grid; unset xlabel; unset title
plot for [s = 1:2] NaN with linespoints linestyle s title series[s]
unset multiplot
