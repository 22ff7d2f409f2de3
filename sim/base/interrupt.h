/* Ctrl-C and its kin, turned into a flag so that a command can clean up and report first. */
#pragma once

/* From here on SIGINT, SIGTERM and SIGHUP set the flag, and make a blocked call return EINTR. */
void interrupt_catch(void);

/* The signal that arrived, or 0. Once the command returns, main dies by that signal. */
int interrupted(void);
