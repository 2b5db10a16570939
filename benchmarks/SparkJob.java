// Runs SQL statements on Spark with Iceberg Java, and prints the rows and the cost of each as one line of JSON.
// Usage: SparkJob <warehouse> [key=value ...] -- <statement> ...
import com.fasterxml.jackson.databind.ObjectMapper;
import com.sun.management.OperatingSystemMXBean;
import java.lang.management.ManagementFactory;
import java.util.*;
import org.apache.spark.sql.*;

public class SparkJob {
  public static void main(String[] args) throws Exception {
    SparkSession.Builder builder = SparkSession.builder().master("local[2]")
        .config("spark.ui.enabled", "false")
        .config("spark.driver.host", "127.0.0.1")
        .config("spark.sql.session.timeZone", "UTC")
        .config("spark.sql.extensions", "org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions")
        .config("spark.sql.catalog.bench", "org.apache.iceberg.spark.SparkCatalog")
        .config("spark.sql.catalog.bench.type", "hadoop")
        .config("spark.sql.catalog.bench.warehouse", args[0]);
    int at = 1;
    for (; !args[at].equals("--"); at++) builder.config(args[at].split("=", 2)[0], args[at].split("=", 2)[1]);
    SparkSession spark = builder.getOrCreate();
    spark.sparkContext().setLogLevel("ERROR");
    OperatingSystemMXBean system = ManagementFactory.getPlatformMXBean(OperatingSystemMXBean.class);
    for (at++; at < args.length; at++) {
      long began = System.nanoTime(), cpu = system.getProcessCpuTime();
      List<Row> found = spark.sql(args[at]).collectAsList();
      double seconds = (System.nanoTime() - began) / 1e9, cpuSeconds = (system.getProcessCpuTime() - cpu) / 1e9;
      List<List<String>> rows = new ArrayList<>();
      for (Row row : found) {
        List<String> cells = new ArrayList<>();
        for (int i = 0; i < row.size(); i++) cells.add(String.valueOf(row.get(i)));
        rows.add(cells);
      }
      System.out.println(new ObjectMapper().writeValueAsString(Map.of("seconds", seconds, "cpu", cpuSeconds, "rows", rows)));
    }
    System.exit(0);
  }
}
